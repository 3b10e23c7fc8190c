// SPDX-License-Identifier: GPL-2.0
/* An error number cannot name a cause or a cure, so each refusal also leaves a sentence. */
#include "base/latr.h"

#include <linux/errno.h>
#include <linux/string.h>

char latr_error[LATR_MESSAGE_SIZE];

/* Record why a request failed, for sysfs and the kernel log, and return @error. */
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
