// SPDX-License-Identifier: GPL-2.0
/*
 * Find the functions that the program would have called without the library, and
 * decide whether to step aside: to pass every call on, and do nothing else.
 *
 * Invariant: until the decision is made, and after one to step aside, the library
 * changes no setting of glibc's and keeps no block.
 */
#include <dlfcn.h>
#include <errno.h>
#include <gnu/libc-version.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tlbmalloc.h"

static void free_unresolved(void *block);

struct next next = { .free = free_unresolved };
_Atomic enum mode mode;
uintptr_t headers_above = UINTPTR_MAX;

static pthread_once_t once = PTHREAD_ONCE_INIT;
static __thread bool in_setup;
static struct stat first_stderr;

bool in_libc(void *function)
{
	Dl_info libc, other;

	/* The address of a function can be a stub in the program. That of this string cannot. */
	return dladdr(gnu_get_libc_release(), &libc) && dladdr(function, &other) &&
	       libc.dli_fbase == other.dli_fbase;
}

/* dlsym() passes over libc_malloc_debug.so, whose symbols have no default version. */
static void *find(const char *name, const char *version)
{
	void *function = dlsym(RTLD_NEXT, name);
	void *versioned = dlvsym(RTLD_NEXT, name, version);

	return versioned && versioned != function && in_libc(function) ? versioned : function;
}

#define FIND(name) (next.name = find(#name, "GLIBC_2.2.5"))

/* The first allocation comes here, before there can be a second thread. */
bool resolve(void)
{
	static bool resolving;
	int saved = errno;

	if (resolving)
		return false;
	resolving = true;
	FIND(malloc);
	FIND(calloc);
	FIND(realloc);
	FIND(free);
	FIND(memalign);
	FIND(posix_memalign);
	FIND(valloc);
	FIND(pvalloc);
	FIND(malloc_trim);
	FIND(mallopt);
	FIND(mmap);
	FIND(pthread_create);
	next.aligned_alloc = find("aligned_alloc", "GLIBC_2.16");
	next.thrd_create = dlsym(RTLD_NEXT, "thrd_create");
	mode = UNDECIDED;
	errno = saved;
	return true;
}

static void free_unresolved(void *block)
{
	if (block && resolve())
		next.free(block);
}

/* By now descriptor 2 may be a file of the program's, or a pipe that would raise SIGPIPE. */
static bool stderr_is_safe(void)
{
	struct pollfd output = { .fd = STDERR_FILENO, .events = POLLOUT };
	struct stat now;

	return !fstat(STDERR_FILENO, &now) && now.st_dev == first_stderr.st_dev &&
	       now.st_ino == first_stderr.st_ino && poll(&output, 1, 0) == 1 &&
	       output.revents == POLLOUT;
}

void say_why_aside(const char *reason)
{
	static atomic_bool said;
	int saved = errno, cancel_state, length;
	char line[256];

	length = snprintf(line, sizeof(line), "libtlbmalloc: off in %.64s: %s\n",
			  program_invocation_short_name, reason);
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	if (!atomic_exchange(&said, true) && stderr_is_safe())
		length = write(STDERR_FILENO, line, length);
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved;
}

/* Whether the program's calls of malloc() come to us. */
static bool interposed(void)
{
	void *(*allocate)(size_t size) = dlsym(RTLD_DEFAULT, "malloc");
	void (*release)(void *block) = dlsym(RTLD_DEFAULT, "free");
	bool counted;

	until_sample = SAMPLE_BYTES;
	release(allocate(1));
	counted = until_sample != SAMPLE_BYTES;
	until_sample = 0;
	return counted;
}

static const char *tuned_by_user(void)
{
	static const struct {
		const char *variable, *tunable;
	} settings[] = {
		{ "MALLOC_TRIM_THRESHOLD_", "glibc.malloc.trim_threshold=" },
		{ "MALLOC_TOP_PAD_", "glibc.malloc.top_pad=" },
		{ "MALLOC_MMAP_THRESHOLD_", "glibc.malloc.mmap_threshold=" },
		{ "MALLOC_MMAP_MAX_", "glibc.malloc.mmap_max=" },
		/* This one changes the size of heaps. */
		{ NULL, "glibc.malloc.hugetlb=" },
	};
	const char *tunables = getenv("GLIBC_TUNABLES") ?: "";
	static char reason[96];

	for (size_t i = 0; i < sizeof(settings) / sizeof(*settings); i++) {
		const char *name = settings[i].variable;

		if (!name || !getenv(name))
			name = strstr(tunables, settings[i].tunable) ? settings[i].tunable : NULL;
		if (name) {
			snprintf(reason, sizeof(reason), "the environment sets %.*s; unset it",
				 (int)strcspn(name, "="), name);
			return reason;
		}
	}
	return NULL;
}

static bool limited(int resource)
{
	struct rlimit limit;

	return !getrlimit(resource, &limit) && limit.rlim_cur != RLIM_INFINITY;
}

static const char *obstacle(void)
{
	struct usage usage;

	if (getauxval(AT_SECURE))
		return "the program gained privileges when it started";
	if (!in_libc(next.malloc) || !in_libc(next.free))
		return "the program has an allocator of its own";
	if (!interposed())
		return "another malloc comes first; name the library first in LD_PRELOAD";
	/* What we hold counts against these, and could make an allocation fail. */
	if (limited(RLIMIT_AS) || limited(RLIMIT_DATA))
		return "its address space is limited; lift ulimit -v and -d";
	if (tuned_by_user())
		return tuned_by_user();
	if (!usage_read(&usage))
		return "it cannot read its memory use; mount /proc";
	if (!glibc_is_suitable())
		return "this glibc's malloc does not trim as expected";
	return threads_setup() ? NULL : "it has no thread-specific key left";
}

static void decide(void)
{
	int saved = errno;
	const char *reason;

	if (mode == UNRESOLVED)
		resolve();
	fstat(STDERR_FILENO, &first_stderr);
	reason = obstacle();
	if (reason) {
		mode = ASIDE;
		say_why_aside(reason);
	} else {
		/* The main arena gets its anchor while it is empty. */
		policy_join_arena();
		headers_above = 0;
		mode = ON;
	}
	errno = saved;
}

/* Other libraries' constructors run first, and may already create a thread or call mallopt(). */
__attribute__((constructor)) void setup(void)
{
	/* The program's own malloc() may do either, when interposed() calls it. */
	if (in_setup)
		return;
	in_setup = true;
	pthread_once(&once, decide);
	in_setup = false;
}
