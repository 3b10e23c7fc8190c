// SPDX-License-Identifier: GPL-2.0
/* The test build's parameters, which remove guards and fake faults. */
#include "base/latr.h"

#include <linux/moduleparam.h>
#include <linux/string.h>

#define FAULT_NAME(name) #name,
static const char *const fault_names[] = { LATR_FAULTS(FAULT_NAME) };

DECLARE_BITMAP(latr_faults, ARRAY_SIZE(fault_names));

static int set_faults(const char *value, const struct kernel_param *param)
{
	DECLARE_BITMAP(faults, ARRAY_SIZE(fault_names)) = {};
	char buffer[128], *rest, *name;

	strscpy(buffer, value, sizeof(buffer));
	rest = strim(buffer);
	while ((name = strsep(&rest, ",")) && *name) {
		int fault = match_string(fault_names, ARRAY_SIZE(fault_names), name);

		if (fault < 0)
			return fault;
		__set_bit(fault, faults);
	}
	bitmap_copy(latr_faults, faults, ARRAY_SIZE(fault_names));
	return 0;
}

static const struct kernel_param_ops fault_ops = { .set = set_faults };
module_param_cb(faults, &fault_ops, NULL, 0200);
MODULE_PARM_DESC(faults, "Guards to remove and faults to fake, separated by commas");

static char *rename[2];
module_param_array(rename, charp, NULL, 0);
MODULE_PARM_DESC(rename, "OLD,NEW: look for the symbol NEW in place of OLD");

const char *latr_test_symbol_name(const char *name)
{
	return rename[1] && !strcmp(name, rename[0]) ? rename[1] : name;
}
