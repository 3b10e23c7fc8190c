// SPDX-License-Identifier: GPL-2.0
/* latrctl verify: become the checker, which reads the options. It links this file for the help. */
#include "verify.h"

static int verify(int argc, char **argv)
{
	char **words = must(calloc(argc + 2, sizeof(*words)));
	const char *checker = find_companion(CHECKER, "checker", CHECKER_CURE);

	words[0] = must(realpath("/proc/self/exe", NULL));
	memcpy(words + 1, argv, argc * sizeof(*argv));
	setenv(VERSION_VARIABLE, VERSION, 1);
	execv(checker, words);
	die(EXIT_FAILED, "cannot run %s: %s; " CHECKER_CURE, checker, strerror(errno));
}

const struct command verify_command = {
	.name = "verify",
	.run = verify,
	.arguments = "[--vm] [--features LIST] [OPTIONS]",
	.summary = "Check that latr keeps memory coherent on this machine",
	.details =
	"  --vm               Boot this kernel and module in a QEMU guest, and check\n"
	"                     there; this needs no root, and loads nothing here\n"
	"  --features LIST    Check these features rather than the default ones, such\n"
	"                     as default,dontneed. Each that is named must be checked\n"
	"  --json             Print the findings as JSON, for a bug report\n"
	"  --seconds N        Repeat the checks for this long (50); each runs at least once\n"
	"  --only PATTERN     Run only the checks that match; may be repeated\n"
	"  --list             Name the checks that would run, and run none\n"
	"  --directory DIR    Keep the checks' files here, on ext4, XFS or btrfs\n"
	"  --kernel FILE      Boot this image in the guest\n"
	"  --module FILE      Load this latr.ko in the guest\n"
	"  --parameter NAME=VALUE\n"
	"                     Give the guest's module this parameter; may be repeated\n"
	"\n"
	"Without a guest, latr must be loaded and off. It is then on for the checks alone,\n"
	"and every setting is put back. The exit status is 0 only if all checks pass.\n"
	"The verdict says nothing of a feature that was not checked.\n",
};
