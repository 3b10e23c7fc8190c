/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Parts and features.
 *
 * A part is a piece of latr that is switched on as a whole: the core, a mechanism
 * that features share, or one feature. It describes itself in a struct latr_part,
 * which is all that the core knows of it. A part runs while a running part needs it.
 *
 * A feature is a part that users can name, and switch on and off.
 */
#ifndef LATR_PART_H
#define LATR_PART_H

#include <linux/mman.h>
#include <linux/mutex.h>
#include <linux/sizes.h>

#include "base/stats.h"
#include "hooks/hooks.h"

struct latr_drain;
struct latr_share_kind;
struct seq_file;

/**
 * struct latr_tunable - a setting in /sys/kernel/latr
 * @name: its file
 * @value: where it is kept. Readers use READ_ONCE()
 * @min: the least value
 * @max: the greatest
 * @words: if users write words in place of numbers, one for each value from 0 to @max
 */
struct latr_tunable {
	const char *name;
	unsigned int *value;
	unsigned int min, max;
	const char *const *words;
};

/**
 * struct latr_check - one check of a part's self-test. selftest.c says why there is one
 * @subject: what the hook is for, as the message of a failure names it
 * @passes: gets the part's share for the scratch address space, which is the current one,
 *	and the start of a gigabyte of addresses that no other check uses
 *
 * A part's checks end with one that has no subject.
 */
struct latr_check {
	const char *subject;
	bool (*passes)(void *share, unsigned long area);
};

/**
 * struct latr_part - what the core must know of a part
 * @needs: the parts that must run while this one does. The core goes without saying
 * @hooks: its subscribers and imports
 * @tunables: its settings, ending with one that has no name
 * @checks: its self-test, which runs after @start and before anybody relies on it
 * @share: what it keeps for each process. See core/mm_record.h
 * @bypass: says why it cannot work on this machine, or returns NULL
 * @init: at load
 * @exit: at unload, if @init has succeeded
 * @start: with the hooks attached
 * @stop: leaves nothing pending, so that the hooks can go
 * @detached: after the hooks have gone
 * @holds: how many bytes @drain would give back. Any pending work counts as at least 1
 * @drain: gives back what it holds for this request, and returns the bytes that are free now
 * @show: prints what it holds for one CPU, in debugfs
 * @users: the running parts that need it, and one more for a feature that is on
 * @node: in latr_parts
 *
 * Every list ends with NULL, and every member may be left out. A drain can call
 * @holds and @drain at any time, also while the part is not running.
 */
struct latr_part {
	struct latr_part *const *needs;
	struct latr_hooks hooks;
	const struct latr_tunable *tunables;
	const struct latr_check *checks;
	struct latr_share_kind *share;

	const char *(*bypass)(void);
	int (*init)(void);
	void (*exit)(void);
	int (*start)(void);
	void (*stop)(void);
	void (*detached)(void);
	unsigned long (*holds)(const struct latr_drain *drain);
	unsigned long (*drain)(const struct latr_drain *drain);
	void (*show)(struct seq_file *out, int cpu);

	unsigned int users;
	struct list_head node;
};

#define LATR_NEEDS(...)		((struct latr_part *const[]){ __VA_ARGS__, NULL })
#define LATR_SUBSCRIBERS(...)	((struct latr_subscriber *const[]){ __VA_ARGS__, NULL })
#define LATR_IMPORTS(...)	((struct latr_symbol *const *const[]){ __VA_ARGS__, NULL })

/**
 * struct latr_feature - one kind of shootdown that latr can avoid
 * @name: its name in sysfs
 * @note: what it leaves to this kernel, or NULL
 * @opt_in: whether it is off by default, and reaches only the scopes that name it
 * @part: the rest of its description
 * @on: whether it may begin lazy work
 * @everywhere: whether a scope names it for every process
 * @refusal: why it is unsupported, or empty
 */
struct latr_feature {
	const char *name;
	const char *note;
	bool opt_in;
	struct latr_part part;
	bool on, everywhere;
	char refusal[LATR_MESSAGE_SIZE];
};

/* Declares the feature latr_@id_feature. */
#define LATR_FEATURE(id)	extern struct latr_feature latr_##id##_feature

/* Neither changes while the module is loaded. A part comes after those that it needs. */
extern struct latr_feature *const *latr_features;
extern struct list_head latr_parts;
/* A bit for each entry of latr_features[] that is opt-in. */
extern unsigned long latr_opt_in_features;

#define latr_for_each_part(part)	list_for_each_entry(part, &latr_parts, node)

/* Serialises every change of settings. */
extern struct mutex latr_control_lock;

/* The part that every feature needs. */
extern struct latr_part latr_core_part;

int latr_parts_init(struct latr_feature *const *features);
int latr_parts_want_symbols(void);
int latr_parts_bind_core(void);
void latr_parts_check_support(int error);
void latr_parts_exit(void);

bool latr_enabled(void);
unsigned long latr_feature_bit(const struct latr_feature *feature);
unsigned long latr_running_features(void);
int latr_run_features(unsigned long wanted);

/* selftest.c */

#define LATR_PRIVATE	(MAP_PRIVATE | MAP_ANONYMOUS)

int latr_selftest(const struct latr_part *part);

/*
 * The calls of a check. Each returns whether it worked, or a nonzero address. If one fails,
 * the check says nothing about its hook, and the self-test asks the user to try again.
 */
bool latr_try(bool success);
unsigned long latr_try_map(unsigned long address, unsigned long flags);
bool latr_try_touch(unsigned long address);
bool latr_try_unmap(unsigned long address, unsigned long length);
bool latr_try_remap(unsigned long address, unsigned long length, unsigned long flags,
		    unsigned long target);
void *latr_try_share(const struct latr_share_kind *kind);
bool latr_try_advice(unsigned long address, int advice);

extern const struct latr_part *latr_part_under_test;
extern struct latr_symbol *const latr_selftest_symbols[];

/* core/core.c. Set from when a suspend or hibernation begins until the machine has resumed. */
extern bool latr_suspending;

#endif /* LATR_PART_H */
