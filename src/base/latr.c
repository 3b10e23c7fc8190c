// SPDX-License-Identifier: GPL-2.0
/* What latr.h declares: the last error, and the parameters of the test build. */
#include "base/latr.h"

#include <linux/errno.h>
#include <linux/moduleparam.h>
#include <linux/string.h>

char latr_error[LATR_MESSAGE_SIZE];

/* An error number cannot name a cause or a cure, so this leaves a sentence too. Returns @error. */
int latr_fail(int error, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(latr_error, sizeof(latr_error), format, args);
	va_end(args);
	if (error == -ENOMEM)
		strlcat(latr_error, "; free some memory and try again", sizeof(latr_error));
	pr_notice("%s\n", latr_error);
	return error;
}

#ifdef LATR_TEST

/* Names, separated by commas. A test changes them only between its runs. */
char latr_removed_guards[128];
module_param_string(faults, latr_removed_guards, sizeof(latr_removed_guards), 0200);
MODULE_PARM_DESC(faults, "Guards to remove, separated by commas");

bool latr_guard_is_removed(const char *name)
{
	const char *next = latr_removed_guards;
	size_t length;

	for (; *next; next += length + !!next[length]) {
		length = strcspn(next, ",\n");
		if (!strncmp(next, name, length) && !name[length])
			return true;
	}
	return false;
}

static char *rename[2];
module_param_array(rename, charp, NULL, 0);
MODULE_PARM_DESC(rename, "OLD,NEW: look for the symbol NEW in place of OLD");

const char *latr_test_symbol_name(const char *name)
{
	return rename[1] && !strcmp(name, rename[0]) ? rename[1] : name;
}

#endif
