// SPDX-License-Identifier: GPL-2.0
/* Pack this program with its libraries, the module and the request into a cpio archive of the "newc" format. */
#include <link.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "vm/vm.h"

static void pad(FILE *archive)
{
	while (ftell(archive) % 4)
		fputc(0, archive);
}

static void add(FILE *archive, const char *name, mode_t mode, const void *data, size_t length)
{
	/* The inode, mode, owner, group, links, time, size, two devices, name's size and checksum. */
	fprintf(archive, "070701%08x%08x%016x%08x%08x%08zx%032x%08zx%08x%s%c", 0, mode, 0, 1, 0, length,
		0, strlen(name) + 1, 0, name, 0);
	pad(archive);
	fwrite(data, 1, length, archive);
	pad(archive);
}

/* @path starts with a slash. */
static void add_file(FILE *archive, const char *path, const void *data, size_t length)
{
	for (const char *end = path; (end = strchr(end + 1, '/'));)
		add(archive, text_of("%.*s", (int)(end - path - 1), path + 1), S_IFDIR | 0755, "", 0);
	add(archive, path + 1, S_IFREG | 0755, data, length);
}

static void add_copy(FILE *archive, const char *path, const char *source)
{
	size_t length;
	char *data = read_text_file(source, &length);

	if (!data)
		die(EXIT_FAILED, "cannot read %s: %s", source, strerror(errno));
	add_file(archive, path, data, length);
	free(data);
}

/* The guest has no ld.so.cache. Only the dynamic linker, which is found by its path, keeps that. */
static int add_library(struct dl_phdr_info *library, size_t size, void *archive)
{
	const char *path = library->dlpi_name;

	(void)size;
	if (library->dlpi_addr == getauxval(AT_BASE) && *path)
		add_copy(archive, path, path);
	else if (strchr(path, '/'))
		add_copy(archive, text_of(LIBRARIES_PATH "%s", strrchr(path, '/')), path);
	return 0;
}

/* Returns a file in memory. */
int pack_initramfs(const struct request *request, const char *module, const char *parameters)
{
	int file = new_memory_file();
	FILE *archive = fopen(path_of_file(file), "we");

	if (!archive)
		die(EXIT_FAILED, "procfs is not mounted; run `mount -t proc proc /proc`");
	/* libkmod may load the library that unpacks the module only now, and the guest needs it too. */
	open_module(module);
	add_copy(archive, INIT_PATH, "/proc/self/exe");
	dl_iterate_phdr(add_library, archive);
	add_copy(archive, MODULE_PATH, module);
	add_file(archive, PARAMETERS_PATH, parameters, strlen(parameters));
	add_file(archive, REQUEST_PATH, request, sizeof(*request));
	add(archive, "TRAILER!!!", 0, "", 0);
	if (ferror(archive) || fclose(archive))
		die(EXIT_FAILED, "cannot pack the guest's files: %s", strerror(errno));
	return file;
}
