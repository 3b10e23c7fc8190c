// SPDX-License-Identifier: GPL-2.0
/* Each test in which the peer is away behind many processes runs again, with its CPU offline instead. */
#include <limits.h>

#include "lab.h"

static void set_peer_cpu_online(bool online)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/online", site.cpus[PEER_CPU]);
	put(path, "%d", online);
}

void add_hotplug_tests(void)
{
	static const struct absence offline = { .set_online = set_peer_cpu_online };

	for (const struct test *test = all_tests; test; test = test->next) {
		struct test *copy;
		char *name;

		if (test->absence != &behind_many)
			continue;
		copy = malloc(sizeof(*copy));
		NEED(copy && asprintf(&name, "%.*s_after_hotplug",
				      (int)(strstr(test->name, "_after_") - test->name), test->name) > 0);
		*copy = *test;
		copy->name = name;
		copy->next = NULL;
		copy->needs |= SPARE_MACHINE;
		copy->absence = &offline;
		add_test(copy);
	}
}
