/* SPDX-License-Identifier: GPL-2.0 */
/* A trial is what run, ab and tune give a command: features, a policy, libraries and other settings. */
#ifndef LATRCTL_TRIAL_H
#define LATRCTL_TRIAL_H

#include "module/module.h"

/* A command's own long options are numbered from FIRST_OWN_OPTION. */
enum { TRIAL_FEATURES = 256, TRIAL_POLICY, TRIAL_RECYCLE, TRIAL_MALLOC, FIRST_OWN_OPTION };

#define TRIAL_OPTIONS \
	{ "features", required_argument, NULL, TRIAL_FEATURES }, \
	{ "policy", required_argument, NULL, TRIAL_POLICY }, \
	{ "recycle", required_argument, NULL, TRIAL_RECYCLE }, \
	{ "malloc", no_argument, NULL, TRIAL_MALLOC }

#define TRIAL_HELP									\
	"  --features LIST    These features rather than the default ones\n"		\
	"  --policy WORD      `auto` or `always`, rather than the machine's\n"		\
	"  --recycle PATH     Recycle read-only mappings of the files under PATH;\n"	\
	"                     may be repeated\n"					\
	"  --malloc           Preload libtlbmalloc.so, which needs no module or root\n"

struct trial {
	struct features features;	/* as asked for, without what --recycle adds */
	const char *policy;		/* or NULL */
	char *recycle_paths;		/* divided by colons, or NULL */
	bool malloc;
	char *preload;			/* the new LD_PRELOAD, or NULL */

	/* The cures that tune tries beside latr, or in its place. */
	bool without_latr, no_huge_pages;
	const char *glibc_tunables;
};

void take_trial_option(struct trial *trial, int option, const char *value);
void find_libraries(struct trial *trial);
int open_trial_lease(const struct trial *trial, const char *action);
struct scope trial_scope(const struct trial *trial, const struct target *target);
void warn_of_other_features(const struct trial *trial);
void set_trial_environment(const struct trial *trial);

#endif /* LATRCTL_TRIAL_H */
