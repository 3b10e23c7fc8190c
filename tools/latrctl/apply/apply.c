// SPDX-License-Identifier: GPL-2.0
/* latrctl apply: make the module's settings those of the configuration file. */
#include "apply/config.h"
#include "commands.h"

#define DEFAULT_PATH	"/etc/latr.conf"
#define ACTION		"apply the configuration"

/* The kernel's command line counts too, since the module may not be loaded. */
static bool switched_off(void)
{
	const char *parameter = read_text_file("/sys/module/latr/parameters/off", NULL);

	return (parameter && *parameter == 'Y') || booted_with_latr_off();
}

/* @features is a list with commas, or NULL. */
static void require_support(const struct config *config, const char *features, unsigned int line)
{
	struct features unsupported = features_in_state("unsupported");

	for (size_t i = 0; features && i < unsupported.count; i++)
		if (strstr(features, unsupported.at[i]))
			die(EXIT_FAILED, "%s:%u: %s is unsupported here, so nothing was changed: %s",
			    config->path, line, unsupported.at[i], feature_reason(unsupported.at[i]));
}

/* Exclusions hold even while the file leaves latr off, for a later `enable` or `run`. */
static struct scope scope_of(const struct config *config)
{
	struct scope scope = config->scope;

	if (!config->enabled)
		return (struct scope){ .excluded = scope.excluded };
	require_support(config, join_features(&scope.features), config->features_line);
	if (!scope.features.count)
		add_feature(&scope.features, "default");
	if (!scope.included.count)
		add_target(&scope.included, &whole_system);
	for (const struct section *each = config->sections; each < config->sections + config->nr_sections; each++) {
		require_support(config, each->target.features, each->features_line);
		/* Sections keep their order, whatever `cgroup` lines came before. */
		remove_target(&scope.included, &each->target);
		add_target(&scope.included, &each->target);
	}
	return scope;
}

static void apply_config(const struct config *config)
{
	bool differs[NR_TUNABLES];
	struct scope scope;
	sigset_t all;

	lock_settings(ACTION);
	scope = scope_of(config);
	for (size_t i = 0; i < NR_TUNABLES; i++)
		differs[i] = strcmp(sysfs_read("%s", tunables[i].name).text,
				    tunable_text(&tunables[i], config->values[i]));

	/* Only the first write can be refused, and no signal may come between them. */
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	sysfs_write("scope", scope_text(&scope), text_of("apply %s", config->path));
	for (size_t i = 0; i < NR_TUNABLES; i++)
		if (differs[i])
			sysfs_write(tunables[i].name, tunable_text(&tunables[i], config->values[i]), ACTION);
	print_outcome();
}

static void print_cgroups(const char *key, const struct targets *list)
{
	for_each_target(target, list)
		printf("  %s = %s\n", key, terminal_text(quoted_value(target->cgroup)));
}

/* Below its first line, this is a configuration file again. */
static void print_meaning(const struct config *config)
{
	const struct scope *scope = &config->scope;

	printf("%s is valid\n", terminal_text(config->path));
	printf("  enabled = %s\n", config->enabled ? "yes" : "no");
	printf("  features = %s\n", scope->features.count ? join_features(&scope->features) : "default");
	print_cgroups("cgroup", &scope->included);
	print_cgroups("exclude_cgroup", &scope->excluded);
	for (size_t i = 0; i < NR_TUNABLES; i++)
		printf("  %s = %s\n", tunables[i].name, tunable_text(&tunables[i], config->values[i]));
	for (size_t i = 0; i < config->nr_sections; i++) {
		const struct target *section = &config->sections[i].target;

		printf("  [%s]\n", terminal_text(quoted_value(section->cgroup)));
		if (section->features)
			printf("  features = %s\n", section->features);
		if (section->policy)
			printf("  policy = %s\n", section->policy);
	}
}

static int apply(int argc, char **argv)
{
	static const struct option names[] = { { "check", no_argument, NULL, 'n' }, {} };
	struct config config;
	bool check = false;
	const char *path;

	while (next_option(argc, argv, "", names) != -1)
		check = true;
	path = optind < argc ? argv[optind++] : DEFAULT_PATH;
	no_more_arguments(argc, argv);

	if (!check && switched_off()) {
		printf("latr.off=1 keeps latr off, so %s was not applied\n", terminal_text(path));
		return EXIT_OK;
	}
	read_config(&config, path);
	if (check)
		print_meaning(&config);
	else
		apply_config(&config);
	return EXIT_OK;
}

const struct command apply_command = {
	.name = "apply",
	.run = apply,
	.arguments = "[--check] [FILE]",
	.summary = "Apply " DEFAULT_PATH " or FILE, whole or not at all",
	.details =
	"  --check  Only check the file and show how it reads; needs no module or root\n"
	"\n"
	"The file replaces all settings: a key that it lacks goes back to its default.\n",
};
