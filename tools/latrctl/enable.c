// SPDX-License-Identifier: GPL-2.0
/* latrctl enable and disable. Each works out the whole new scope, and writes it once. */
#include "commands.h"
#include "module/module.h"

enum { CGROUP_OPTION = 256, PID_OPTION, FEATURES_OPTION, NOT_CGROUP, NOT_PID, ONLY };

static const struct option enable_options[] = {
	{ "only", no_argument, NULL, ONLY },
	{ "exclude-cgroup", required_argument, NULL, NOT_CGROUP },
	{ "exclude-pid", required_argument, NULL, NOT_PID },
	{ "cgroup", required_argument, NULL, CGROUP_OPTION },
	{ "pid", required_argument, NULL, PID_OPTION },
	{ "features", required_argument, NULL, FEATURES_OPTION },
	{}
};

static const struct option *const disable_options = &enable_options[3];

/* Returns whether there was any option. */
static bool parse(int argc, char **argv, const struct option *names, struct scope *asked, bool *only)
{
	bool any = false;
	int option;

	while ((option = next_option(argc, argv, "", names)) != -1) {
		bool by_pid = option == PID_OPTION || option == NOT_PID;
		bool exclude = option == NOT_CGROUP || option == NOT_PID;
		struct target target;

		any = true;
		if (option == ONLY) {
			*only = true;
		} else if (option == FEATURES_OPTION) {
			parse_features_option(&asked->features, optarg);
		} else {
			target = by_pid ? parse_pid(optarg) : parse_cgroup(optarg);
			add_target(exclude ? &asked->excluded : &asked->included, &target);
		}
	}
	no_more_arguments(argc, argv);
	return any;
}

static void include(struct scope *scope, const struct target *target)
{
	const struct target *cover = find_cover(&scope->excluded, target);

	if (cover)
		die(EXIT_FAILED, "cannot enable latr for %s: %s is excluded, and an exclusion always wins",
		    describe_target(target), describe_target(cover));
	add_target(&scope->included, target);
}

/* What was included while no feature ran for it must not outdo a request. */
static void drop_leftovers(struct scope *scope)
{
	const struct targets before = scope->included;

	for_each_target(target, &before)
		if (!target->features || !strcmp(target->features, "default"))
			remove_target(&scope->included, target);
}

static void widen(struct scope *scope, const struct scope *asked)
{
	if (asked->included.count && !scope->features.count)
		drop_leftovers(scope);

	for_each_target(target, &asked->included) {
		require_target(target);
		remove_target(&scope->excluded, target);
	}
	for_each_target(target, &asked->excluded) {
		require_target(target);
		add_target(&scope->excluded, target);
	}
	for_each_target(target, &asked->included)
		include(scope, target);
	if (!scope->included.count)
		add_target(&scope->included, &whole_system);

	for (size_t i = 0; i < asked->features.count; i++)
		add_feature(&scope->features, asked->features.at[i]);
	if (!scope->features.count)
		add_feature(&scope->features, "default");
}

/* A section chooses its own opt-in features, and would pass over these. */
static void require_no_section_against(const struct scope *scope, const struct scope *asked)
{
	for_each_target(target, &asked->included)
		for (const char *const *name = asked->features.at; name < asked->features.at + asked->features.count; name++)
			if (is_opt_in(*name) && !opts_in(scope, target, *name))
				die(EXIT_FAILED, "a section of latr.conf chooses the features of %s; add %s there, and run `latrctl apply`",
				    describe_target(target), *name);
}

/* Someone who names a part of what is on already may have meant to narrow it. */
static bool asks_for_less(const struct scope *scope, const struct scope *asked)
{
	size_t features = asked->features.count;

	if (!scope->features.count || !scope->included.count)
		return false;
	for (size_t i = 0; i < features; i++)
		if (!has_feature(&scope->features, asked->features.at[i]))
			return false;
	for_each_target(target, &asked->included)
		if (!find_cover(&scope->included, target) || find_cover(&scope->excluded, target))
			return false;
	return (features && features < scope->features.count) ||
	       (asked->included.count && find_cover(&scope->included, &whole_system));
}

static int enable(int argc, char **argv)
{
	struct scope asked = {}, scope;
	bool only = false;

	if (parse(argc, argv, enable_options, &asked, &only)) {
		lock_settings("enable latr");
		scope = read_scope();
		if (only) {
			scope.features.count = 0;
			scope.included.count = 0;
		}
		if (asks_for_less(&scope, &asked))
			notice("more than that is on already, and stays on; add --only to narrow it");
		widen(&scope, &asked);
		require_no_section_against(&scope, &asked);
		sysfs_write("scope", scope_text(&scope), "enable latr");
	} else {
		sysfs_write("enabled", "1", "enable latr");
	}
	print_outcome();
	return EXIT_OK;
}

static bool overlaps_any(const struct targets *list, const struct target *target)
{
	for_each_target(listed, list)
		if (may_overlap(listed, target))
			return true;
	return false;
}

/* Takes back the rule for @target, and excludes it if that is not enough. A section stays, for `enable`. */
static void leave_out(struct scope *scope, const struct target *target)
{
	const struct target *rule = find_target(&scope->included, target);

	if (!rule) {
		require_target(target);
	} else if (!is_section(rule)) {
		remove_target(&scope->included, target);
		if (!overlaps_any(&scope->included, target))
			return;
	}
	add_target(&scope->excluded, target);
}

static bool has_inclusion(const struct scope *scope)
{
	for_each_target(target, &scope->included)
		if (!is_section(target) || !find_cover(&scope->excluded, target))
			return true;
	return false;
}

static void narrow(const struct scope *asked)
{
	struct scope scope;

	if (asked->included.count && asked->features.count)
		die(EXIT_USAGE, "a feature is on or off for every scope alike; give --features alone");
	if (has_feature(&asked->features, "default"))
		die(EXIT_USAGE, "name the features to switch off, or give no option for all");
	lock_settings("disable latr");

	for (size_t i = 0; i < asked->features.count; i++)
		sysfs_write(text_of("features/%s/state", asked->features.at[i]), "off", "disable latr");
	if (!asked->included.count)
		return;

	scope = read_scope();
	for_each_target(target, &asked->included)
		leave_out(&scope, target);
	if (!has_inclusion(&scope))
		scope = (struct scope){ .excluded = scope.excluded };
	sysfs_write("scope", scope_text(&scope), "disable latr");
}

static int disable(int argc, char **argv)
{
	struct scope asked = {};

	if (parse(argc, argv, disable_options, &asked, NULL)) {
		narrow(&asked);
		print_outcome();
	} else {
		sysfs_write("enabled", "0", "disable latr");
		puts("latr is disabled");
	}
	return EXIT_OK;
}

const struct command enable_command = {
	.name = "enable",
	.run = enable,
	.arguments = "[--cgroup PATH] [--pid PID] [--features LIST] [OPTIONS]",
	.summary = "Switch latr on, for the whole system or for a part of it",
	.details =
	"  --cgroup PATH          For this cgroup and those below it\n"
	"  --pid PID              For this process and its descendants\n"
	"  --exclude-cgroup PATH  Never for this cgroup and those below it\n"
	"  --exclude-pid PID      Not for this process or its descendants. An orphan is\n"
	"                         none, so exclude a sandbox by its cgroup\n"
	"  --features LIST        These features, such as munmap,dontneed. `default` is\n"
	"                         every supported one that is not opt-in\n"
	"  --only                 Replace what is on, rather than add to it.\n"
	"                         Exclusions stay\n"
	"\n"
	"A PATH may be a shell pattern, such as '/system.slice/docker-*.scope'. Quote it:\n"
	"it then covers the cgroups that appear later too.\n"
	"Options may be repeated. With none: the default features, for the whole system.\n",
};

const struct command disable_command = {
	.name = "disable",
	.run = disable,
	.arguments = "[--cgroup PATH] [--pid PID] [--features LIST]",
	.summary = "Finish all deferred work and remove every hook, or narrow latr",
	.details =
	"  --cgroup PATH    Only for this cgroup; excludes it from any wider scope\n"
	"  --pid PID        The same, for this process and its descendants\n"
	"  --features LIST  Only these features, everywhere\n"
	"\n"
	"With no option it also forgets every scope and exclusion, and leaves any\n"
	"`latrctl run` to go on under the stock kernel.\n",
};
