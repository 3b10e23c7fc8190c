// SPDX-License-Identifier: GPL-2.0
/* The kernel's files, users and scheduling classes. */
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "crowd.h"

/* The sum of the numbers that follow @key, on every line that has it. */
long sum_after(const char *path, const char *key)
{
	FILE *file = fopen(path, "r");
	char line[512], *at, *end;
	long sum = 0;

	if (!file)
		err(1, "%s", path);
	while (fgets(line, sizeof(line), file)) {
		at = strstr(line, key);
		for (at = at ? at + strlen(key) : NULL; at; at = end == at ? NULL : end)
			sum += strtol(at, &end, 10);
	}
	fclose(file);
	return sum;
}

void put(const char *path, const char *text)
{
	int file = open(path, O_WRONLY);

	if (file < 0 || write(file, text, strlen(text)) < 0 || close(file))
		err(1, "%s", path);
}

/* Give up every privilege, and end with the parent. */
void become_user(uid_t user)
{
	/* A guest of 1 GiB would allow a user fewer than 4,000 threads. */
	MUST(setrlimit(RLIMIT_NPROC, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	MUST(setgroups(0, NULL));
	MUST(setgid(user));
	MUST(setuid(user));
	MUST(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

/* For the calling thread. */
void set_policy(int policy)
{
	MUST(sched_setscheduler(0, policy, &(struct sched_param){ policy == SCHED_FIFO }));
}
