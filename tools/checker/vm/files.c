// SPDX-License-Identifier: GPL-2.0
/* Find what the guest is made of. The module is only ever read here, never loaded. */
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util/util.h"
#include "vm/files.h"

#define RHEL_QEMU "/usr/libexec/qemu-kvm"

/* Children inherit it. With these in place of temporary files, nothing is left however we end. */
int new_memory_file(void)
{
	int file = memfd_create("verify", 0);

	if (file < 0)
		die(EXIT_FAILED, "cannot make a file in memory: %s", strerror(errno));
	return file;
}

/* For us, and for a child that has inherited @file. */
const char *path_of_file(int file)
{
	return text_of("/proc/self/fd/%d", file);
}

static const char *find_program(const char *name)
{
	char *rest = text_of("%s", getenv("PATH") ?: "/usr/bin:/bin"), *directory;

	while ((directory = strsep(&rest, ":")))
		if (*directory && !access(text_of("%s/%s", directory, name), X_OK))
			return text_of("%s/%s", directory, name);
	return NULL;
}

const char *find_qemu(void)
{
	const char *path = find_program("qemu-system-x86_64");

	if (!path && access(RHEL_QEMU, X_OK))
		die(EXIT_FAILED, "--vm needs QEMU; run `apt install qemu-system-x86` on Debian or Ubuntu, %s",
		    "or `dnf install qemu-kvm-core` on RHEL");
	return path ?: RHEL_QEMU;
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

/* The one that modprobe would load. Its line in modules.dep is "updates/dkms/latr.ko.xz:". */
static const char *installed_module(void)
{
	const char *directory = text_of("/lib/modules/%s", running_release());
	char *rest = read_text_file(text_of("%s/modules.dep", directory), NULL), *line;

	while ((line = strsep(&rest, "\n"))) {
		line = strsep(&line, ":");
		if (strstr(line, "/latr.ko"))
			return *line == '/' ? line : text_of("%s/%s", directory, line);
	}
	return NULL;
}

/* Beside us, or at the top of the source tree that we were built in. */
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

/* Not every kernel can do this for itself. Returns the path of the result. */
static const char *decompress(const char *path, const char *program)
{
	int plain = new_memory_file(), status = -1;
	pid_t child;

	if (!find_program(program))
		die(EXIT_FAILED, "%s is compressed; install %s, which unpacks it", path, program);
	child = fork_child();
	if (!child) {
		dup2(open(path, O_RDONLY), STDIN_FILENO);
		dup2(plain, STDOUT_FILENO);
		execute((char *[]){ (char *)program, "-dc", NULL });
	}
	waitpid(child, &status, 0);
	if (status)
		die(EXIT_FAILED, "%s cannot unpack %s; install the module again", program, path);
	return path_of_file(plain);
}

/* Its ELF file, however it is stored. */
char *read_module(const char *path, size_t *length)
{
	static const char *const formats[][2] = {
		{ "\3757zXZ", "xz" }, { "\x28\xb5\x2f\xfd", "zstd" }, { "\x1f\x8b", "gzip" },
	};
	char *data = read_text_file(path, length);

	for (size_t i = 0; data && i < ARRAY_SIZE(formats); i++)
		if (!strncmp(data, formats[i][0], strlen(formats[i][0])))
			data = read_text_file(decompress(path, formats[i][1]), length);
	if (!data)
		die(EXIT_FAILED, "cannot read the module %s: %s", path, strerror(errno));
	if (strncmp(data, ELFMAG, SELFMAG))
		die(EXIT_FAILED, "%s is not a kernel module; give --module a latr.ko", path);
	return data;
}
