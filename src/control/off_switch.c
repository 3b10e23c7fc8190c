// SPDX-License-Identifier: GPL-2.0
/*
 * The off switch, latr.off=1, makes the module refuse every request to enable it. It lets an
 * operator boot a machine whose configuration would switch latr on.
 *
 * modprobe passes the parameter on from the kernel's command line. insmod does not, so we read
 * that line too.
 */
#include "base/latr.h"

#include <linux/module.h>
#include <linux/slab.h>

#include "control/off_switch.h"

static bool off;
module_param(off, bool, 0444);
MODULE_PARM_DESC(off, "Refuse every request to enable latr; also latr.off=1 at boot");

LATR_DATA(saved_command_line);

struct latr_symbol *const latr_off_switch_symbols[] = { &latr_symbol(saved_command_line), NULL };

/* The last word counts, and a value that is not clearly "no" means off. */
static bool asks_for_off(char *arguments)
{
	bool asked = false;
	char *name, *value;

	for (arguments = skip_spaces(arguments); *arguments;) {
		arguments = next_arg(arguments, &name, &value);
		/* The rest is for init. */
		if (!value && !strcmp(name, "--"))
			break;
		if (!strcmp(name, "latr.off") && (!value || kstrtobool(value, &asked)))
			asked = true;
	}
	return asked;
}

/* Before the symbols are found, this knows only the module's parameter. */
int latr_off_switch_check(void)
{
	char **command_line = (char **)latr_symbol(saved_command_line).address;

	if (command_line && !off) {
		char *copy = kstrdup(*command_line, GFP_KERNEL);

		if (!copy)
			return -ENOMEM;
		off = asks_for_off(copy);
		kfree(copy);
	}
	if (!off)
		return 0;
	return latr_fail(-EPERM,
			 "latr.off=1 keeps latr off; remove it from the kernel's command line or the module's options");
}
