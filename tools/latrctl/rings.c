// SPDX-License-Identifier: GPL-2.0
/* latrctl rings: the per-CPU rings, from debugfs. */
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "latrctl.h"

#define DEBUGFS	"/sys/kernel/debug"
#define RINGS	DEBUGFS "/latr/rings"

static void explain_failure(int error)
{
	struct statfs mounted;

	if (geteuid())
		die(EXIT_NOT_ROOT, "only root can read the rings; try again with sudo");
	if (statfs(DEBUGFS, &mounted) || mounted.f_type != DEBUGFS_MAGIC)
		die(EXIT_FAILED, "debugfs is not mounted; run `mount -t debugfs debugfs %s`",
		    DEBUGFS);
	die(EXIT_FAILED, "cannot read %s: %s", RINGS, strerror(error));
}

void show_rings(const struct options *options)
{
	FILE *file = fopen(RINGS, "r");
	char line[4096];

	(void)options;
	if (!file)
		explain_failure(errno);
	while (fgets(line, sizeof(line), file))
		fputs(line, stdout);
	if (ferror(file))
		explain_failure(errno);
	fclose(file);
}
