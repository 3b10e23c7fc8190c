// SPDX-License-Identifier: GPL-2.0
/*
 * Process 1 of the guest: load the module, run verify, and unload it. Events go to the second
 * serial port, and messages to the console. The host ends the guest once it has GUEST_ENDED.
 */
#include <fcntl.h>
#include <libkmod.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <termios.h>

#include "vm/vm.h"

#define FILES_PATH "/files"

static void mount_new(const char *type, const char *path)
{
	mkdir(path, 0755);
	if (mount(type, path, type, 0, NULL))
		die(EXIT_FAILED, "the guest cannot mount %s: %s", type, strerror(errno));
}

static int open_line_to_host(void)
{
	int line = open("/dev/ttyS1", O_WRONLY | O_NOCTTY | O_CLOEXEC);
	struct termios mode;

	if (line < 0 || tcgetattr(line, &mode))
		die(EXIT_FAILED, "the guest has no second serial port: %s", strerror(errno));
	cfmakeraw(&mode);
	cfsetspeed(&mode, B115200);
	tcsetattr(line, TCSANOW, &mode);
	return line;
}

static _Noreturn void load_and_examine(struct kmod_module *module)
{
	struct request *request = must(read_text_file(REQUEST_PATH, NULL));
	int error = kmod_module_insert_module(module, 0, must(read_text_file(PARAMETERS_PATH, NULL)));

	if (error)
		die(EXIT_FAILED, "the guest cannot load the module: %s; %s", strerror(-error),
		    "check that it was built for this kernel, and any --parameter");
	memcpy(request->directory, FILES_PATH, sizeof(FILES_PATH));
	begin_findings(request);
	examine(request);
	exit(EXIT_OK);
}

void be_guest_init(void)
{
	struct kmod_module *module;
	int status = -1;
	pid_t child;

	if (getpid() != 1)
		die(EXIT_USAGE, "only the guest of `latrctl verify --vm` starts " INIT_PATH);
	mount_new("devtmpfs", "/dev");
	mount_new("proc", "/proc");
	/* With sysfs there, libkmod would leave the unpacking to the kernel, which refuses a plain xz. */
	module = open_module(MODULE_PATH);
	mount_new("sysfs", "/sys");
	mount_new("ramfs", FILES_PATH);
	relay_events(open_line_to_host());
	tell(GUEST_BOOTED, 0, 0, 0, "");

	/* In a child, since the kernel panics if this process exits. */
	child = fork();
	if (!child)
		load_and_examine(module);
	waitpid(child, &status, 0);
	if (!status && syscall(SYS_delete_module, "latr", 0))
		tell_failure(text_of("the module does not unload: %s", strerror(errno)));
	tcdrain(STDERR_FILENO);
	tell(GUEST_ENDED, 0, status, 0, "");
	for (;;)
		pause();
}
