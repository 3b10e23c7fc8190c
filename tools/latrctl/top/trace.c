// SPDX-License-Identifier: GPL-2.0
/* Run top.bt under bpftrace, and hand what it prints to a survey. */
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

#include "top/program.h"
#include "top/settings.h"
#include "top/survey.h"
#include "top/trace.h"
#include "util/util.h"

#define MAP_KEYS		"16384"
#define NO_BPFTRACE		127

static pid_t child;
static FILE *output;
static int errors;
static uintptr_t cookie;
static struct timespec interval_start;
static bool ready;

/* What the running tracer was started for. */
static bool traces_latr;
static struct limits limits;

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

static void __attribute__((noreturn)) exec_bpftrace(int out, pid_t parent, pid_t watched)
{
	sigset_t none;

	/* In a session of its own, a Ctrl-C does not reach it. */
	if (setsid() < 0 || prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent)
		_exit(EXIT_FAILED);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	dup2(out, STDOUT_FILENO);
	dup2(errors, STDERR_FILENO);
	/* The old name and the new. */
	setenv("BPFTRACE_MAP_KEYS_MAX", MAP_KEYS, 0);
	setenv("BPFTRACE_MAX_MAP_KEYS", MAP_KEYS, 0);
	execlp("bpftrace", "bpftrace", "-q", "-B", "line", "-e", fit_program(traces_latr),
	       text_of("%zu", (size_t)cookie), text_of("%llu", limits.purge_bytes),
	       text_of("%llu", limits.unmap_bytes), text_of("%d", watched), NULL);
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
void tracer_start(const struct settings *settings, pid_t watched)
{
	pid_t parent = getpid();
	int ends[2];

	errors = memfd_create("errors", MFD_CLOEXEC);
	if (errors < 0 || pipe2(ends, O_CLOEXEC) || getrandom(&cookie, sizeof(cookie), 0) < 0)
		die(EXIT_FAILED, "cannot start bpftrace: %s", strerror(errno));
	/* No mapping has such an address, and no other user can guess it. */
	cookie = cookie >> 2 | 1UL << 62;

	traces_latr = settings->state == LATR_ON;
	limits = settings->limits;
	ready = false;

	child = fork();
	if (child < 0)
		die(EXIT_FAILED, "cannot start bpftrace: %s", strerror(errno));
	if (!child)
		exec_bpftrace(ends[1], parent, watched);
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
	do {
		ready |= !strcmp(next_line(), "ready\n");
	} while (!ready);
}

/* The value with which @line ends an entry, or NULL. No name can pose as one: more follows it. */
static const char *closing_value(const char *line)
{
	const char *bracket = strrchr(line, ']');

	if (!bracket || strncmp(bracket, "]: ", 3))
		return NULL;
	return bracket[3 + strspn(bracket + 3, "-0123456789")] == '\n' ? bracket + 3 : NULL;
}

/* Ends the interval and starts the next. */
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
			add_to_survey(survey, entry, strtoull(closing_value(line), NULL, 10));
			free(entry);
			entry = NULL;
		}
	}
	free(entry);
	sort_survey(survey);
}
