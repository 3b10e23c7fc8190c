// SPDX-License-Identifier: GPL-2.0
/*
 * Run top.bt under bpftrace, and hand the maps that it prints to a survey.
 *
 * bpftrace refuses a whole program if one probe cannot attach. But kernels rename their functions,
 * and latr's tracepoints come and go with the module. So top.bt marks such parts, and we fit it
 * to the running kernel first.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/wait.h>

#include "top/top.h"
#include "util/json.h"

#define IF		"//if "
#define ENDIF		"//endif"
#define FOR_STACKS	"//stacks"
#define PLACEHOLDER	"FOUND"
#define MAP_KEYS	"16384"
#define NO_BPFTRACE	127

static pid_t child;
static FILE *output;
static int errors;
static uintptr_t cookie;
static double interval_start;
static bool ready;

/* What the running tracer was started for. */
static bool traces_latr, traces_stacks;
static struct limits limits;

asm(".pushsection .rodata; top_program: .incbin \"top/top.bt\"; .byte 0; .popsection");

/* The first of @names, which spaces divide, that is a function in @symbols; or NULL. */
static const char *first_function(const char *symbols, char *names)
{
	const char *name;

	while ((name = strsep(&names, " "))) {
		char *entry = text_of(" %s\n", name);
		bool found = strstr(symbols, entry);

		free(entry);
		if (found)
			break;
	}
	return name;
}

/* A new allocation. */
static char *fit_program(bool latr_is_on)
{
	char *symbols = read_text_file("/proc/kallsyms", NULL);
	char *source = must(strdup(top_program)), *rest = source, *line;
	const char *found = "";		/* NULL in a part that is left out */
	struct buffer program;

	open_buffer(&program);
	while ((line = strsep(&rest, "\n"))) {
		const char *place = strstr(line, PLACEHOLDER);

		if (!traces_stacks && strstr(line, FOR_STACKS))
			continue;
		if (!strcmp(line, IF "stacks"))
			found = traces_stacks ? "" : NULL;
		else if (!strcmp(line, IF "latr"))
			found = latr_is_on ? "" : NULL;
		else if (!strcmp(line, IF "ipis") || !strcmp(line, IF "hypercalls"))
			found = flushes_by_hypercall() == !strcmp(line, IF "hypercalls") ? "" : NULL;
		else if (!strncmp(line, IF, strlen(IF)))
			found = first_function(symbols ?: "", line + strlen(IF));
		else if (!strcmp(line, ENDIF))
			found = "";
		else if (found && place)
			fprintf(program.file, "%.*s%s%s\n", (int)(place - line), line, found,
				place + strlen(PLACEHOLDER));
		else if (found)
			fprintf(program.file, "%s\n", line);
	}
	free(source);
	free(symbols);
	return close_buffer(&program);
}

void tracer_stop(void)
{
	/* Its probes go with it, and it would only print its maps. */
	if (child > 0 && !kill(child, SIGKILL)) {
		waitpid(child, NULL, 0);
		fclose(output);
		close(errors);
	}
	child = 0;
}

static void __attribute__((noreturn)) exec_bpftrace(int out, pid_t watched)
{
	/* In a session of its own, a Ctrl-C does not reach it. */
	setsid();
	dup2(out, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	/* The old name and the new. */
	setenv("BPFTRACE_MAP_KEYS_MAX", MAP_KEYS, 0);
	setenv("BPFTRACE_MAX_MAP_KEYS", MAP_KEYS, 0);
	execlp("bpftrace", "bpftrace", "-q", "--no-warnings", "-B", "line", "-f", "json",
	       "-e", fit_program(traces_latr), text_of("%zu", (size_t)cookie),
	       text_of("%llu", limits.purge_bytes), text_of("%llu", limits.unmap_bytes),
	       text_of("%d", watched), NULL);
	if (errno == ENOENT)
		_exit(NO_BPFTRACE);
	perror("bpftrace");
	_exit(EXIT_FAILED);
}

/*
 * A probe on latr's tracepoint keeps the module from being unloaded, so there is one only while
 * latr is on. The limits are part of the program too.
 */
bool tracer_suits(const struct settings *settings)
{
	return traces_latr == (settings->state == LATR_ON) &&
	       !memcmp(&limits, &settings->limits, sizeof(limits));
}

/* Marks the shootdowns of @watched and its descendants, unless it is 0. */
void tracer_start(const struct settings *settings, pid_t watched, bool stacks)
{
	int ends[2];

	errors = memfd_create("errors", MFD_CLOEXEC);
	if (errors < 0 || pipe2(ends, O_CLOEXEC) || getrandom(&cookie, sizeof(cookie), 0) < 0)
		die(EXIT_FAILED, "cannot start bpftrace: %s", strerror(errno));
	/* No mapping has such an address, and no other user can guess it. */
	cookie = cookie >> 2 | 1UL << 62;

	traces_latr = settings->state == LATR_ON;
	traces_stacks = stacks;
	limits = settings->limits;
	ready = false;

	child = fork_child();
	if (!child)
		exec_bpftrace(ends[1], watched);
	close(ends[1]);
	output = must(fdopen(ends[0], "r"));
}

/* Readable when tracer_listen() is due. */
int tracer_descriptor(void)
{
	return fileno(output);
}

static const char *likely_cure(void)
{
	if (access("/sys/kernel/btf/vmlinux", F_OK))
		return "top needs a kernel with CONFIG_DEBUG_INFO_BTF";
	if (access("/sys/kernel/tracing/events", F_OK) &&
	    access("/sys/kernel/debug/tracing/events", F_OK))
		return "run `mount -t tracefs tracefs /sys/kernel/tracing`";
	return "top needs bpftrace 0.17 or later, outside a container and without lockdown=confidentiality";
}

static void __attribute__((noreturn)) explain_exit(void)
{
	FILE *file = must(fdopen(errors, "r"));
	char line[256];
	int status;

	waitpid(child, &status, 0);
	child = 0;
	if (WIFSIGNALED(status))
		die(EXIT_FAILED, "bpftrace was ended by a signal: %s", strsignal(WTERMSIG(status)));
	if (WEXITSTATUS(status) == NO_BPFTRACE && !lseek(errors, 0, SEEK_END))
		die(EXIT_FAILED, "top needs bpftrace; run `apt install bpftrace` or `dnf install bpftrace`");
	lseek(errors, 0, SEEK_SET);
	for (int shown = 0; shown < 10 && fgets(line, sizeof(line), file); shown++)
		notice("bpftrace: %.*s", (int)strcspn(line, "\n"), line);
	die(EXIT_FAILED, "bpftrace failed; %s", likely_cure());
}

/* @maps is {"@MAP": {"KEY": VALUE, ...}}. */
static void take_maps(struct survey *survey, struct json_object *maps)
{
	json_object_object_foreach(maps, map, entries) {
		if (!json_object_is_type(entries, json_type_object))
			continue;
		json_object_object_foreach(entries, escaped, value) {
			char *key = must(strdup(escaped));

			/* bpftrace 0.23 escapes a stack twice, which leaves \n for each newline. */
			for (char *at = key; (at = strstr(at, "\\n"));)
				memcpy(at, "\n ", 2);
			if (strstr(map, "@why_"))
				add_fallbacks(survey, key, json_object_get_uint64(value));
			else if (strstr(map, "@at_"))
				add_stack(survey, key, json_object_get_uint64(value));
			else
				add_to_survey(survey, key, json_object_get_uint64(value));
			free(key);
		}
	}
}

/*
 * Each line from bpftrace is a message, {"type": TYPE, "data": DATA}. Reads one, and returns whether
 * it is top.bt's printf() of @text. A map goes to @survey, unless that is NULL.
 */
static bool next_message_is(const char *text, struct survey *survey)
{
	static size_t size;
	static char *line;
	struct json_object *message, *data;
	const char *type;
	bool found;

	if (getline(&line, &size, output) < 0)
		explain_exit();
	message = json_tokener_parse(line);
	if (!message && *line == '{')
		die(EXIT_FAILED, "cannot read this bpftrace's output: %.200s", line);
	type = json_object_get_string(json_object_object_get(message, "type")) ?: "";
	data = json_object_object_get(message, "data");
	if (survey && !strcmp(type, "map") && json_object_is_type(data, json_type_object))
		take_maps(survey, data);
	found = !strcmp(type, "printf") && !strcmp(json_object_get_string(data) ?: "", text);
	json_object_put(message);
	return found;
}

/* Between intervals bpftrace only says that it is ready, or exits. */
void tracer_listen(void)
{
	do {
		ready |= next_message_is("ready\n", NULL);
	} while (!ready);
}

/* Ends the interval and starts the next. */
void tracer_collect(struct survey *survey)
{
	double end = monotonic_seconds();

	madvise((void *)cookie, 0, MADV_NORMAL);
	survey->seconds = end - interval_start;
	interval_start = end;
	while (!next_message_is("end\n", survey))
		;
	sort_survey(survey);
}
