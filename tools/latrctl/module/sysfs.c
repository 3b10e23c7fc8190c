// SPDX-License-Identifier: GPL-2.0
/* The module's sysfs files, with failures turned into advice; and its tunables. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>

#include "module/module.h"

#define ROOT "/sys/kernel/latr/"

bool module_loaded(void)
{
	return !access(ROOT "enabled", F_OK);
}

void require_module(void)
{
	if (module_loaded())
		return;
	if (access("/sys/kernel", F_OK))
		die(EXIT_FAILED, "sysfs is not mounted; run `mount -t sysfs sysfs /sys`");
	die(EXIT_NO_MODULE, "the latr module is not loaded; run `modprobe latr` as root");
}

static void __attribute__((noreturn)) die_reading(const char *path)
{
	int error = errno;

	require_module();
	die(EXIT_FAILED, "cannot read %s: %s; use the latrctl that came with the module",
	    path, strerror(error));
}

struct value sysfs_read(const char *format, ...)
{
	char path[PATH_MAX] = ROOT;
	struct value value;
	va_list args;
	FILE *file;

	va_start(args, format);
	vsnprintf(path + strlen(ROOT), sizeof(path) - strlen(ROOT), format, args);
	va_end(args);

	file = fopen(path, "r");
	if (!file || !fgets(value.text, sizeof(value.text), file))
		die_reading(path);
	fclose(file);
	value.text[strcspn(value.text, "\n")] = '\0';
	return value;
}

char *sysfs_read_all(const char *name)
{
	char *path = text_of(ROOT "%s", name), *text = read_text_file(path, NULL);

	if (!text)
		die_reading(path);
	free(path);
	return text;
}

unsigned long long sysfs_number(const char *directory, const char *name)
{
	return strtoull(sysfs_read("%s/%s", directory, name).text, NULL, 10);
}

/* The write returns once the change has taken effect. @action completes "cannot". */
void sysfs_write(const char *name, const char *text, const char *action)
{
	char path[PATH_MAX];
	struct value reason;
	int fd, error;

	snprintf(path, sizeof(path), ROOT "%s", name);
	fd = open(path, O_WRONLY);
	if (fd < 0) {
		error = errno;
		require_module();
		if (error == EACCES || error == EPERM)
			die(EXIT_NOT_ROOT, "only root can %s; try again with sudo", action);
		die(EXIT_FAILED, "cannot %s: %s: %s", action, path, strerror(error));
	}
	if (write(fd, text, strlen(text)) < 0) {
		error = errno;
		reason = sysfs_read("error");
		die(EXIT_FAILED, "cannot %s: %s", action,
		    reason.text[0] ? reason.text : strerror(error));
	}
	close(fd);
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

/* The sorted names in @directory, ending with NULL. They last until exit. */
char **sysfs_list(const char *directory)
{
	struct dirent **entries;
	char path[PATH_MAX];
	char **names;
	int count;

	snprintf(path, sizeof(path), ROOT "%s", directory);
	count = scandir(path, &entries, is_visible, alphasort);
	if (count < 0)
		die_reading(path);
	names = must(calloc(count + 1, sizeof(*names)));
	while (count--)
		names[count] = entries[count]->d_name;
	return names;
}

/* The ranges and defaults are those of src/. */
const struct tunable tunables[NR_TUNABLES] = {
	{ "budget_kb", 16, 1048576, 4096, {} },
	{ "deadline_ms", 0, 10000, 40, {} },
	{ "dontneed_max_kb", 4, 1048576, 2048, {} },
	{ "policy", 0, 1, 0, { "auto", "always" } },
};

/* As in sysfs and in the configuration file. */
const char *tunable_text(const struct tunable *tunable, unsigned long value)
{
	return tunable->words[0] ? tunable->words[value] : text_of("%lu", value);
}
