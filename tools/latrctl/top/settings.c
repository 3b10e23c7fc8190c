// SPDX-License-Identifier: GPL-2.0
/* How latr is set up at this moment, as far as that decides what it would remove. */
#include <math.h>

#include "top/top.h"

/* As in the module. */
#define LARGEST_UNMAP (16 << 20)

/* The module may come and go while we watch, so a missing file reads as 0. */
unsigned long long module_number(const char *name)
{
	char *path = text_of("/sys/kernel/latr/%s", name), *text = read_text_file(path, NULL);
	unsigned long long number = text ? strtoull(text, NULL, 10) : 0;

	free(text);
	free(path);
	return number;
}

static double tunable_bytes(const char *name)
{
	size_t i = 0;

	while (strcmp(tunables[i].name, name))
		i++;
	return 1024.0 * (module_number(name) ?: tunables[i].normal);
}

static bool policy_is_always(void)
{
	char *policy = read_text_file("/sys/kernel/latr/policy", NULL);
	bool always = policy && !strcmp(policy, "always\n");

	free(policy);
	return always;
}

static struct limits read_limits(void)
{
	double budget = tunable_bytes("budget_kb");

	return (struct limits){
		.purge_bytes = fmin(tunable_bytes("dontneed_max_kb"), budget / 2),
		.unmap_bytes = fmin(budget, LARGEST_UNMAP),
	};
}

/* The lists are never freed and top may run for days, so they are read only after a change. */
const struct settings *current_settings(void)
{
	static struct settings settings;
	static char *last;
	char *scope = read_text_file("/sys/kernel/latr/scope", NULL);
	enum latr_state state = !scope ? LATR_ABSENT : module_number("enabled") ? LATR_ON : LATR_OFF;
	char *now = text_of("%d %llu %s", state, module_number("leases"), scope ?: "");

	if (!last || strcmp(last, now)) {
		settings = (struct settings){ .state = state };
		if (state != LATR_ABSENT) {
			settings.scope = read_scope();
			settings.on = features_in_state("on");
			settings.unsupported = features_in_state("unsupported");
		}
	}
	settings.limits = read_limits();
	settings.lazy_at_any_cost = policy_is_always();
	free(scope);
	free(last);
	last = now;
	return &settings;
}
