/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CROWD_H
#define CROWD_H

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../program.h"

#define PAGE	4096UL
#define MIB	(1UL << 20)
#define LATR	"/sys/kernel/latr/"
#define CGROUP	"/sys/fs/cgroup/crowd/"

#define MUST(call) ({				\
	__auto_type result = (call);		\
						\
	if ((long)result == -1)			\
		err(1, "%s", #call);		\
	result;					\
})

/* What a greedy process does in its turn, while one of its threads spins on the other CPU. */
struct habit {
	const char *name;
	void (*indulge)(void);
};

/* habits.c */
const struct habit *find_habit(const char *name);
char *map(size_t length, int flags);
void unmap_and_purge(char *own_page);

/* members.c */
void gather(int processes, int threads, int mappings);
void take_turn(int process, const struct habit *habit);

/* modest.c */
void be_modest(void);

/* system.c */
long sum_after(const char *path, const char *key);
void put(const char *path, const char *text);
void become_user(uid_t user);
void set_policy(int policy);

#endif /* CROWD_H */
