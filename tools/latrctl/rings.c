// SPDX-License-Identifier: GPL-2.0
/* latrctl rings: the per-CPU rings, from debugfs. */
#include <linux/magic.h>
#include <sys/vfs.h>

#include "commands.h"
#include "module/module.h"

#define DEBUGFS	"/sys/kernel/debug"
#define RINGS	DEBUGFS "/latr/rings"

static int show_rings(int argc, char **argv)
{
	struct statfs mounted;
	const char *rings;
	int error;

	next_option(argc, argv, "", NULL);
	no_more_arguments(argc, argv);
	require_module();
	rings = read_text_file(RINGS, NULL);
	error = errno;
	if (rings) {
		fputs(rings, stdout);
		return EXIT_OK;
	}
	if (geteuid())
		die(EXIT_NOT_ROOT, "only root can read the rings; try again with sudo");
	if (statfs(DEBUGFS, &mounted) || mounted.f_type != DEBUGFS_MAGIC)
		die(EXIT_FAILED, "debugfs is not mounted; run `mount -t debugfs debugfs %s`", DEBUGFS);
	die(EXIT_FAILED, "cannot read %s: %s", RINGS, strerror(error));
}

const struct command rings_command = {
	.name = "rings",
	.run = show_rings,
	.summary = "Show each CPU's pending states",
};
