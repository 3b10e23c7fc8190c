// SPDX-License-Identifier: GPL-2.0
/* Run top.bt under bpftrace, and add up what it prints. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "module/sysfs.h"
#include "top/cause.h"
#include "top/survey.h"
#include "top/trace.h"
#include "util/output.h"

#define DEFAULT_PURGE_KB	256
#define MAP_KEYS		"16384"
#define NO_BPFTRACE		127

/* The measures of top.bt. */
enum { SHOOTDOWNS, IPIS, NANOSECONDS };

asm(".pushsection .rodata; top_program: .incbin \"top/top.bt\"; .byte 0; .popsection");

static pid_t child;
static FILE *output;
static int errors;
static uintptr_t cookie;
static struct timespec interval_start;

static void stop(void)
{
	/* Its probes go with it, and it would only print its maps. */
	if (child > 0 && !kill(child, SIGKILL))
		waitpid(child, NULL, 0);
}

static void __attribute__((noreturn)) exec_bpftrace(int out, pid_t parent)
{
	unsigned long long purge_kb = module_loaded() ? sysfs_number(".", "dontneed_max_kb") :
							DEFAULT_PURGE_KB;

	/* In a session of its own, a Ctrl-C does not reach it. */
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILED);
	dup2(out, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	/* The old name and the new. */
	setenv("BPFTRACE_MAP_KEYS_MAX", MAP_KEYS, 0);
	setenv("BPFTRACE_MAX_MAP_KEYS", MAP_KEYS, 0);
	execlp("bpftrace", "bpftrace", "-q", "-B", "line", "-e", top_program,
	       text_of("%zu", (size_t)cookie), text_of("%llu", purge_kb * 1024), NULL);
	if (errno == ENOENT)
		_exit(NO_BPFTRACE);
	perror("bpftrace");
	_exit(EXIT_FAILED);
}

void tracer_start(void)
{
	pid_t parent = getpid();
	int ends[2];

	if (geteuid())
		die(EXIT_NOT_ROOT, "only root can trace shootdowns; try again with sudo");
	errors = memfd_create("errors", MFD_CLOEXEC);
	if (errors < 0 || pipe2(ends, O_CLOEXEC) || getrandom(&cookie, sizeof(cookie), 0) < 0)
		die(EXIT_FAILED, "cannot start bpftrace: %s", strerror(errno));
	/* No mapping has such an address, and no other user can guess it. */
	cookie = cookie >> 2 | 1UL << 62;

	child = fork();
	if (child < 0)
		die(EXIT_FAILED, "cannot start bpftrace: %s", strerror(errno));
	if (!child)
		exec_bpftrace(ends[1], parent);
	close(ends[1]);
	output = must(fdopen(ends[0], "r"));
	atexit(stop);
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

static const char *next_line(void)
{
	static size_t size;
	static char *line;

	if (getline(&line, &size, output) < 0)
		explain_exit();
	return line;
}

/* Between intervals bpftrace only says that it is ready, or exits. */
void tracer_listen(void)
{
	static bool ready;

	do {
		ready |= !strcmp(next_line(), "ready\n");
	} while (!ready);
}

static struct sender *find_sender(struct survey *survey, const struct sender *wanted)
{
	struct sender *sender = survey->senders;

	for (size_t i = 0; i < survey->nr_senders; i++)
		if (sender[i].pid == wanted->pid && !strcmp(sender[i].name, wanted->name))
			return &sender[i];
	survey->senders = must(reallocarray(sender, survey->nr_senders + 1, sizeof(*sender)));
	survey->senders[survey->nr_senders] = *wanted;
	return &survey->senders[survey->nr_senders++];
}

static void add(struct tally *sum, const struct tally *more)
{
	sum->shootdowns += more->shootdowns;
	sum->ipis += more->ipis;
	sum->wait_ns += more->wait_ns;
	sum->removable += more->removable;
}

/* bpftrace writes each byte of a name that is not printable as \xNN, its final NUL too. */
static void unescape_name(const char *text, char *name, size_t size)
{
	for (size_t i = 0; i < size - 1 && *text; i++) {
		if (text[0] == '\\' && text[1] == 'x' && isxdigit(text[2]) && isxdigit(text[3])) {
			name[i] = strtoul((char []){ text[2], text[3], '\0' }, NULL, 16);
			text += 4;
		} else {
			name[i] = *text++;
		}
	}
}

/* The value with which @line ends an entry, or NULL. No name can pose as one: more follows it. */
static const char *closing_value(const char *line)
{
	const char *bracket = strrchr(line, ']');

	if (!bracket || strncmp(bracket, "]: ", 3))
		return NULL;
	return bracket[3 + strspn(bracket + 3, "-0123456789")] == '\n' ? bracket + 3 : NULL;
}

/* @entry is "@MAP[MEASURE, WHO, NAME, STACK]: VALUE", and the stack starts on a new line. */
static void count_entry(struct survey *survey, const char *entry, unsigned long long value)
{
	unsigned long long measure, who;
	struct sender wanted = {}, *sender;
	struct tally tally = {};
	enum cause cause;
	bool removable;
	int comma = 0;

	if (sscanf(entry, "@%*[a-z][%llu, %llu,%n", &measure, &who, &comma) != 2 || !comma)
		die(EXIT_FAILED, "cannot read this bpftrace's output: %s", entry);
	wanted.pid = who / 8;
	unescape_name(entry + comma + 1, wanted.name, sizeof(wanted.name));
	cause = find_cause(strchr(entry, '\n'), who % 8, &removable);
	if (measure == SHOOTDOWNS)
		tally = (struct tally){ .shootdowns = value, .removable = removable ? value : 0 };
	else if (measure == IPIS)
		tally.ipis = value;
	else
		tally.wait_ns = value;

	sender = find_sender(survey, &wanted);
	add(&sender->counts.all, &tally);
	add(&sender->counts.by_cause[cause], &tally);
	add(&survey->counts.all, &tally);
	add(&survey->counts.by_cause[cause], &tally);
}

static int busiest_first(const void *first, const void *second)
{
	const struct sender *a = first, *b = second;

	if (a->counts.all.shootdowns != b->counts.all.shootdowns)
		return a->counts.all.shootdowns < b->counts.all.shootdowns ? 1 : -1;
	return a->pid < b->pid ? -1 : a->pid > b->pid;
}

/* Ends the interval and starts the next. The caller frees @survey->senders. */
void tracer_collect(struct survey *survey)
{
	struct timespec now;
	char *entry = NULL;
	const char *line;

	clock_gettime(CLOCK_MONOTONIC, &now);
	madvise((void *)cookie, 0, MADV_NORMAL);
	survey->seconds = now.tv_sec - interval_start.tv_sec +
			  (now.tv_nsec - interval_start.tv_nsec) / 1e9;
	interval_start = now;

	while (strcmp(line = next_line(), "end\n")) {
		char *longer;

		if (!entry && *line != '@')
			continue;
		longer = text_of("%s%s", entry ?: "", line);
		free(entry);
		entry = longer;
		if (closing_value(line)) {
			count_entry(survey, entry, strtoull(closing_value(line), NULL, 10));
			free(entry);
			entry = NULL;
		}
	}
	free(entry);
	if (survey->nr_senders)
		qsort(survey->senders, survey->nr_senders, sizeof(*survey->senders), busiest_first);
}
