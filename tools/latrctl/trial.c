// SPDX-License-Identifier: GPL-2.0
/* The options of run and ab that say what a lazy command gets, and how it gets that. */
#include <sys/prctl.h>

#include "trial.h"

#define RECYCLE_PATHS	"LATR_RECYCLE_PATHS"
#define TUNABLES	"GLIBC_TUNABLES"

static char *append_path(const char *list, const char *path)
{
	return list && *list ? text_of("%s:%s", list, path) : text_of("%s", path);
}

void take_trial_option(struct trial *trial, int option, const char *value)
{
	const char *path;

	if (option == TRIAL_FEATURES) {
		parse_features_option(&trial->features, value);
	} else if (option == TRIAL_POLICY) {
		if (strcmp(value, "auto") && strcmp(value, "always"))
			die(EXIT_USAGE, "--policy takes auto or always, not '%s'", value);
		trial->policy = value;
	} else if (option == TRIAL_MALLOC) {
		trial->malloc = true;
	} else {
		path = realpath(value, NULL);
		if (!path)
			die(EXIT_FAILED, "cannot recycle %s: %s", value, strerror(errno));
		if (strchr(path, ':'))
			die(EXIT_FAILED, "cannot recycle %s, as a colon divides paths; name a directory above it",
			    path);
		trial->recycle_paths = append_path(trial->recycle_paths ?: getenv(RECYCLE_PATHS), path);
	}
}

static char *find_library(const char *name)
{
	char *path = find_companion(text_of("lib%s.so", name), name,
				    text_of("build it with `make -C tools/%s`", name));

	if (strpbrk(path, " :"))
		die(EXIT_FAILED, "LD_PRELOAD cannot name %s; move it to a path without spaces or colons",
		    path);
	return path;
}

/* The user's own libraries stay in front: a sanitizer must be the first. */
void find_libraries(struct trial *trial)
{
	if (trial->recycle_paths)
		trial->preload = append_path(getenv("LD_PRELOAD"), find_library("fpr"));
	if (trial->malloc)
		trial->preload = append_path(trial->preload ?: getenv("LD_PRELOAD"),
					     find_library("tlbmalloc"));
}

/* Why no lease can give a command anything, or NULL. */
static const char *why_no_lease(void)
{
	if (!module_loaded())
		return "the latr module is not loaded";
	if (!may_lease())
		return "only root can switch latr on";
	return supported_features().count ? NULL : feature_reason(*sysfs_list("features"));
}

/* Returns -1 if --malloc is all that was asked for, and all that can be had. */
int open_trial_lease(const struct trial *trial, const char *action)
{
	bool only_malloc = trial->malloc && !trial->recycle_paths && !trial->features.count && !trial->policy;
	const char *reason = only_malloc ? why_no_lease() : NULL;

	if (!reason)
		return open_lease(action);
	notice("using libtlbmalloc.so alone: %s", reason);
	return -1;
}

struct scope trial_scope(const struct trial *trial, const struct target *target)
{
	struct scope scope = { .features = trial->features, .policy = trial->policy };

	if (!scope.features.count)
		add_feature(&scope.features, "default");
	if (trial->recycle_paths)
		add_feature(&scope.features, "recycle");
	add_target(&scope.included, target);
	return scope;
}

/* With the lease in force. Features are shared with whoever else has latr on. */
void warn_of_other_features(const struct trial *trial)
{
	struct features on = features_in_state("on"), asked = trial->features;
	bool differ = false;

	if (!asked.count || has_feature(&asked, "default"))
		return;
	if (trial->recycle_paths)
		add_feature(&asked, "recycle");
	for (size_t i = 0; i < asked.count; i++)
		differ |= !has_feature(&on, asked.at[i]);
	if (differ || on.count != asked.count)
		notice("latr is on for others too, so the features in use are: %s",
		       on.count ? join_features(&on) : "none");
}

void set_trial_environment(const struct trial *trial)
{
	if ((trial->preload && setenv("LD_PRELOAD", trial->preload, true)) ||
	    (trial->recycle_paths && setenv(RECYCLE_PATHS, trial->recycle_paths, true)) ||
	    (trial->glibc_tunables && setenv(TUNABLES, append_path(getenv(TUNABLES), trial->glibc_tunables), true)))
		must(NULL);
	if (trial->no_huge_pages && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0))
		die(EXIT_FAILED, "cannot switch huge pages off for the command: %m");
}
