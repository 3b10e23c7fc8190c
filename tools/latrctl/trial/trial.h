/* SPDX-License-Identifier: GPL-2.0 */
/* What `latrctl run` and `latrctl ab` share: the way a command is made lazy, and started. */
#ifndef TRIAL_H
#define TRIAL_H

#include <signal.h>

#include "module/scope.h"

/* A command's own long options are numbered from FIRST_OWN_OPTION. */
enum { TRIAL_FEATURES = 256, TRIAL_RECYCLE, TRIAL_MALLOC, FIRST_OWN_OPTION };

#define TRIAL_HELP									\
	"  --features LIST    These features rather than the default ones\n"		\
	"  --recycle PATH     Recycle read-only mappings of the files under PATH;\n"	\
	"                     may be repeated\n"					\
	"  --malloc           Preload libtlbmalloc.so, which needs no module or root\n"

struct trial {
	struct features features;	/* as asked for, without what --recycle adds */
	char *recycle_paths;		/* divided by colons, or NULL */
	bool malloc;
	char *preload;			/* the new LD_PRELOAD, or NULL */
};

/* trial.c */
void take_trial_option(struct trial *trial, int option, const char *value);
void find_libraries(struct trial *trial);
int open_trial_lease(const struct trial *trial, const char *action);
struct scope trial_scope(const struct trial *trial, const struct target *target);
void warn_of_other_features(const struct trial *trial);
void set_trial_environment(const struct trial *trial);

/* A child's wait status, and what it and the orphans that ended before it have used. */
struct ending {
	int status;
	double cpu_seconds;
	double peak_rss_bytes;	/* of the largest process */
};

/* child.c */
void watch_signals(const sigset_t *signals);
pid_t fork_child(void);
void execute(char **command) __attribute__((noreturn));
bool reap(pid_t child, struct ending *ending);
void die_of(int signal_number) __attribute__((noreturn));

#endif /* TRIAL_H */
