// SPDX-License-Identifier: GPL-2.0
/* Find what the guest is made of. The host only ever reads the module, and never loads it. */
#include <fcntl.h>
#include <libgen.h>
#include <libkmod.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "vm/vm.h"

#define RHEL_QEMU "/usr/libexec/qemu-kvm"

/* For us, and for a child that has inherited @file. */
const char *path_of_file(int file)
{
	return text_of("/proc/self/fd/%d", file);
}

const char *find_qemu(void)
{
	char *rest = text_of("%s", getenv("PATH") ?: "/usr/bin:/bin"), *directory;

	while ((directory = strsep(&rest, ":"))) {
		const char *path = text_of("%s/qemu-system-x86_64", directory);

		if (*directory && !access(path, X_OK))
			return path;
	}
	if (access(RHEL_QEMU, X_OK))
		die(EXIT_FAILED, "--vm needs QEMU; run `apt install qemu-system-x86` on Debian or Ubuntu, %s",
		    "or `dnf install qemu-kvm-core` on RHEL");
	return RHEL_QEMU;
}

static const char *running_release(void)
{
	static struct utsname kernel;

	uname(&kernel);
	return kernel.release;
}

static const char *require_readable(const char *path, const char *what, const char *option)
{
	int file = open(path, O_RDONLY | O_NONBLOCK);
	struct stat status;

	if (file < 0 && errno == EACCES && geteuid())
		die(EXIT_NOT_ROOT, "only root can read the %s %s; try again with sudo, or name a copy with %s",
		    what, path, option);
	if (file < 0 || fstat(file, &status))
		die(EXIT_FAILED, "cannot read the %s %s: %s", what, path, strerror(errno));
	if (!S_ISREG(status.st_mode))
		die(EXIT_FAILED, "%s is not a file; give %s the %s itself", path, option, what);
	close(file);
	return path;
}

/* A file in a directory that we may not search is taken to exist, so that the advice is sudo. */
static bool exists(const char *path)
{
	return !access(path, F_OK) || errno == EACCES;
}

const char *find_image(const char *named)
{
	const char *in_boot = text_of("/boot/vmlinuz-%s", running_release());
	const char *with_modules = text_of("/lib/modules/%s/vmlinuz", running_release());

	if (!named && !exists(in_boot) && !exists(with_modules))
		die(EXIT_FAILED, "the running kernel's image is neither %s nor %s; name one with --kernel",
		    in_boot, with_modules);
	if (!named)
		named = !access(with_modules, R_OK) || !exists(in_boot) ? with_modules : in_boot;
	return require_readable(named, "kernel image", "--kernel");
}

/* It reads nothing from modprobe.d. */
static struct kmod_ctx *new_kmod(void)
{
	return must(kmod_new(NULL, (const char *[]){ NULL }));
}

/* The one that modprobe would load. */
static const char *installed_module(void)
{
	struct kmod_module *module;

	return kmod_module_new_from_name(new_kmod(), "latr", &module) ? NULL : kmod_module_get_path(module);
}

/* Beside latrctl, or at the top of the source tree that it was built in. */
static const char *module_nearby(const char *latrctl)
{
	char *home = dirname(text_of("%s", latrctl));

	if (!access(text_of("%s/../../Kbuild", home), F_OK))
		home = text_of("%s/../..", home);
	return realpath(text_of("%s/latr.ko", home), NULL);
}

const char *find_module(const char *named, const char *latrctl)
{
	const char *path = named ?: module_nearby(latrctl) ?: installed_module();

	if (!path)
		die(EXIT_NO_MODULE, "there is no latr.ko for Linux %s; %s", running_release(),
		    "install it (`latrctl doctor` says what is missing), or name one with --module");
	return require_readable(path, "module", "--module");
}

/* The file may be compressed. */
struct kmod_module *open_module(const char *path)
{
	struct kmod_list *information = NULL;
	struct kmod_module *module;

	if (kmod_module_new_from_path(new_kmod(), path, &module) ||
	    kmod_module_get_info(module, &information) <= 0)
		die(EXIT_FAILED, "%s is not a kernel module, or libkmod cannot unpack it; %s", path,
		    "give --module a latr.ko, or install the module again");
	return module;
}
