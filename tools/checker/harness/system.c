// SPDX-License-Identifier: GPL-2.0
/* Mappings, files and settings, for tests that would rather not check each call. */
#include <limits.h>
#include <stdarg.h>
#include <sys/stat.h>

#include "harness/harness.h"

#define LATR	"/sys/kernel/latr/"

/* The text lasts until the next call. This uses no heap, which some tests own. */
const char *read_whole(const char *path)
{
	static char text[16384];
	int file = open(path, O_RDONLY);
	ssize_t got, length = 0;

	NEED(file >= 0);
	while ((got = read(file, text + length, sizeof(text) - 1 - length)) > 0)
		length += got;
	close(file);
	text[length] = '\0';
	return text;
}

bool file_has(const char *path, const char *word)
{
	return strstr(read_whole(path), word);
}

/* The number that follows @key in a file. */
long number_after(const char *path, const char *key)
{
	const char *found = strstr(read_whole(path), key);

	NEED(found);
	found += strlen(key);
	return atol(found + strspn(found, " :"));
}

long counter(const char *name)
{
	char path[128];

	snprintf(path, sizeof(path), LATR "stats/%s", name);
	return number_after(path, "");
}

static bool starts_with(const char *text, const char *start)
{
	return !strncmp(text, start, strlen(start));
}

/* Whether a write to @path changes only this process, its cgroup, or a number that tune() sets. */
static bool is_ours(const char *path)
{
	return starts_with(path, "/proc/self/") || starts_with(path, site.cgroup) ||
	       !strcmp(path, LATR "deadline_ms") || !strcmp(path, LATR "budget_kb");
}

void put(const char *path, const char *format, ...)
{
	char text[128];
	va_list args;
	int file;

	if (site.in_use && !is_ours(path))
		finish(NOT_SHOWN, "a test that writes %s belongs in tests/c/coherence", path);
	file = open(path, O_WRONLY);
	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	NEED(write(file, text, strlen(text)) > 0);
	close(file);
}

/* The test runner restores the defaults. */
void tune(const char *name, long value)
{
	char path[128];

	snprintf(path, sizeof(path), LATR "%s", name);
	put(path, "%ld", value);
}

/* From here on, only another munmap() or a drain lets go of what is held. */
void hold_for_long(void)
{
	tune("deadline_ms", 10000);
}

/* The lab sets this for a kernel that is many times slower than a distribution's. */
int slowdown(void)
{
	return atoi(getenv("SLOWDOWN") ?: "1");
}

/* For the lab's machines, where the peer's CPU is the only one that can be. */
bool peer_is_tickless(void)
{
	return number_after("/sys/devices/system/cpu/nohz_full", "");
}

/* The wait is far longer than any target, and only ends a test that would hang. */
bool falls_to_zero(const char *name)
{
	for (int tries = 0; tries < 1000 * slowdown(); tries++) {
		if (!counter(name))
			return true;
		usleep(2000);
	}
	return false;
}

/* The caller then takes a CPU at once, even where the kernel preempts lazily. */
long become_real_time(void *unused)
{
	(void)unused;
	return sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 });
}

void need_real_time(void)
{
	need_call(become_real_time(NULL), "SCHED_FIFO");
}

/* Returns the @result of a system call, unless the kernel lacks that call or forbids it. */
long need_call(long result, const char *name)
{
	if (result < 0 && (errno == EPERM || errno == EACCES))
		finish(SKIPPED, "%s is forbidden here", name);
	if (result < 0 && errno == ENOSYS)
		finish(SKIPPED, "%s is not in this kernel", name);
	if (result < 0)
		finish(NOT_SHOWN, "%s: %m", name);
	return result;
}

void need_huge_pages(void)
{
	if (access(HUGE_PAGES, F_OK))
		finish(SKIPPED, "this kernel has no transparent huge pages");
}

void need_steering(void)
{
	if (sizeof(long) == 4)
		finish(SKIPPED, "a 32-bit process is not steered");
}

void need_parking(void)
{
	if (access(BALANCING, F_OK))
		finish(SKIPPED, "this kernel has no NUMA balancing, so latr parks nothing");
}

void need_protnone(void)
{
	if (strstr(read_whole(LATR "features/protnone/state"), "unsupported"))
		finish(SKIPPED, "protnone is unsupported on this kernel");
}

/* The path lasts until the next call. */
const char *cgroup_file(const char *name)
{
	static char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", site.cgroup, name);
	return path;
}

static long return_to_peer_cpu(void *unused)
{
	(void)unused;
	run_on(PEER_CPU);
	return 0;
}

/* Before Linux 6.2, a move to another cpuset resets each thread's affinity. */
void return_to_cpus(void)
{
	run_on(BODY_CPU);
	peer_call(return_to_peer_cpu, NULL);
}

void make_cgroup(const char *memory, const char *swap)
{
	rmdir(site.cgroup);
	NEED(!mkdir(site.cgroup, 0755) || errno == EEXIST);
	put(cgroup_file("memory.max"), "%s", memory);
	put(cgroup_file("memory.swap.max"), "%s", swap);
}

/* What the process has by now stays charged to the cgroup that it leaves. */
void join_cgroup(void)
{
	put(cgroup_file("cgroup.procs"), "0");
	return_to_cpus();
}

void enter_cgroup(const char *memory, const char *swap)
{
	make_cgroup(memory, swap);
	join_cgroup();
}

/* With an @address, the mapping goes exactly there. */
char *map_at(char *address, size_t length, int protection, int flags, int file)
{
	char *memory = mmap(address, length, protection, flags | (address ? MAP_FIXED : 0), file, 0);

	NEED(memory != MAP_FAILED);
	return memory;
}

char *map_fresh(char *address, size_t length)
{
	return map_at(address, length, READ_WRITE, PRIVATE, -1);
}

/* A kernel with no huge pages does not know this advice. */
void keep_pages_small(char *start, size_t length)
{
	NEED(!madvise(start, length, MADV_NOHUGEPAGE) || errno == EINVAL);
}

/* Memory that holds OLD, and that the peer has translations for. */
char *map_used(char *address, size_t length)
{
	char *memory = map_fresh(address, length);

	memset(memory, OLD, length);
	peer_touch(memory, length);
	return memory;
}

/* Fresh memory whose reads get pages. A page before it shows latr a write that follows a read. */
char *map_habitual(size_t length)
{
	char *memory = map_fresh(ARENA, length + PAGE);

	keep_pages_small(memory, length + PAGE);
	NEED(try_read(memory) == 0);
	*memory = STORED;
	return memory + PAGE;
}

long huge_kib(void)
{
	return number_after("/proc/self/smaps_rollup", "AnonHugePages:");
}

char *map_huge(char *address)
{
	long before;

	need_huge_pages();
	if (file_has(HUGE_PAGES, "[never]"))
		finish(SKIPPED, "transparent huge pages are switched off");
	map_fresh(address, HUGE);
	NEED(!madvise(address, HUGE, MADV_HUGEPAGE));
	before = huge_kib();
	*address = OLD;
	NEED(huge_kib() > before);
	return address;
}

/* A view of a file that holds OLD, which the peer has translations for. A writable one is shared. */
char *map_file(int file, size_t length, int protection)
{
	int sharing = protection & PROT_WRITE ? MAP_SHARED : MAP_PRIVATE;
	char *memory = map_at(NULL, length, protection, sharing | MAP_POPULATE, file);

	for (size_t offset = 0; offset < length; offset += PAGE)
		CHECK(peer_read(memory + offset) == OLD);
	return memory;
}

void unmap(char *address, size_t length)
{
	CHECK(!munmap(address, length));
}

void purge(char *address, size_t length)
{
	CHECK(!madvise(address, length, MADV_DONTNEED));
}

/* Asking makes latr release every page that this process retains. */
bool resident(char *address)
{
	unsigned char answer;

	NEED(!mincore(address, PAGE, &answer));
	return answer & 1;
}

/* Exact, unlike the RSS counters, and with no effect on what is retained. */
long anonymous_bytes(void)
{
	return number_after("/proc/self/smaps_rollup", "Anonymous:") * 1024;
}

int fill_file(int file, size_t length)
{
	char page[PAGE];

	memset(page, OLD, PAGE);
	for (size_t offset = 0; offset < length; offset += PAGE)
		NEED(pwrite(file, page, PAGE, offset) == PAGE);
	return file;
}

int memory_file(size_t length)
{
	return fill_file(memfd_create("test", MFD_ALLOW_SEALING), length);
}

int disk_file(size_t length)
{
	int file = fill_file(open(site.directory, O_TMPFILE | O_RDWR, 0600), length);

	NEED(!fsync(file));
	return file;
}

bool all_are(const char *start, size_t length, char value)
{
	return *start == value && !memcmp(start, start + 1, length - 1);
}

bool child_passed(pid_t child)
{
	int status;

	NEED(waitpid(child, &status, 0) == child);
	return WIFEXITED(status) && WEXITSTATUS(status) == PASSED;
}
