// SPDX-License-Identifier: GPL-2.0
/* latrctl rings: the per-CPU rings, from debugfs. */
#include <errno.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "control/rings.h"
#include "module/module.h"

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

static int show_rings(int argc, char **argv)
{
	char line[4096];
	FILE *file;

	parse_nothing(argc, argv);
	require_module();
	file = fopen(RINGS, "r");
	if (!file)
		explain_failure(errno);
	while (fgets(line, sizeof(line), file))
		fputs(line, stdout);
	if (ferror(file))
		explain_failure(errno);
	fclose(file);
	return EXIT_OK;
}

const struct command rings_command = {
	.name = "rings",
	.run = show_rings,
	.summary = "Show each CPU's pending states",
};
