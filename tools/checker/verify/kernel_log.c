// SPDX-License-Identifier: GPL-2.0
/* Find warnings, oopses and stalls in a guest's console, or in this kernel's log. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "util/util.h"
#include "verify/kernel_log.h"

static int kmsg = -1;

/* Only the start of a line counts: a healthy kernel prints "Spectre V2 : WARNING: ...". */
static bool is_complaint(const char *line)
{
	static const char *const starts[] = {
		"WARNING:", "BUG:", "kernel BUG", "Oops", "general protection fault", "Kernel panic",
		"INFO: task", "rcu: INFO:", "watchdog: BUG:",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (!strncmp(line, starts[i], strlen(starts[i])))
			return true;
	return false;
}

/* The first line of @log that is one, or NULL. */
const char *find_complaint(const char *log)
{
	for (const char *line = log; *line; line += strspn(line, "\r\n")) {
		size_t length;

		/* The time and the caller. */
		while (*line == '[') {
			line += strcspn(line, "]\n");
			line += strspn(line, "] ");
		}
		length = strcspn(line, "\r\n");
		if (is_complaint(line))
			return text_of("the kernel complained: %.*s", (int)length, line);
		line += length;
	}
	return NULL;
}

void watch_kernel_log(void)
{
	kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (kmsg < 0 || lseek(kmsg, 0, SEEK_END) < 0)
		notice("a warning of the kernel's would go unseen: /dev/kmsg: %s", strerror(errno));
}

/* The first since the last call, or NULL. A record is "PRIORITY,...;TEXT". */
const char *new_complaint(void)
{
	const char *complaint = NULL;
	char record[8192];

	while (!complaint) {
		ssize_t length = read(kmsg, record, sizeof(record) - 1);

		/* That error says that records were overwritten before we read them. */
		if (length < 0 && errno == EPIPE)
			continue;
		if (length <= 0)
			break;
		record[length] = '\0';
		complaint = find_complaint(strchr(record, ';') ? strchr(record, ';') + 1 : record);
	}
	return complaint;
}
