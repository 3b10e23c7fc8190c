// SPDX-License-Identifier: GPL-2.0
/*
 * What the doctor can learn from DKMS's files.
 *
 * DKMS's settings are shell scripts: /etc/dkms/framework.conf, and then the files in
 * framework.conf.d in the order of their names. The doctor changes nothing, so it does
 * not run them. It follows their plain assignments, and says so if that is not enough.
 */
#include <errno.h>
#include <glob.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "doctor/dkms.h"
#include "doctor/patient.h"
#include "util/util.h"

#define SETTINGS	"/etc/dkms/framework.conf"
#define UBUNTU_KEY	"/var/lib/shim-signed/mok/MOK.der"
#define NAME_LETTERS	"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"

/* One assignment, in a list that has the latest first. */
struct variable {
	const char *name;
	const char *value;	/* NULL if only a shell could work it out */
	const char *file;
	const struct variable *earlier;
};

static const struct variable *look_up(const struct variable *latest, const char *name, size_t length)
{
	while (latest && (strncmp(latest->name, name, length) || latest->name[length]))
		latest = latest->earlier;
	return latest;
}

/* The value of the $name or ${name} at @text, or NULL. Leaves @text at its last character. */
static const char *substitute(const struct variable *latest, const char **text)
{
	bool braces = (*text)[1] == '{';
	const char *name = *text + 1 + braces;
	size_t length = strspn(name, NAME_LETTERS);
	const struct variable *found = look_up(latest, name, length);

	*text = name + length - !braces;
	return found && (!braces || name[length] == '}') ? found->value : NULL;
}

/* The shell word at the start of @text, without quotes and with variables filled in; or NULL. */
static const char *expand(const struct variable *latest, const char *text)
{
	struct buffer word;
	const char *value = "";
	char quote = 0;

	open_buffer(&word);
	for (; *text && (quote || !strchr(" \t\r;", *text)); text++) {
		if (quote ? *text == quote : *text == '"' || *text == '\'') {
			quote ^= *text;
		} else if (quote == '\'' || !strchr("$`\\", *text)) {
			fputc(*text, word.file);
		} else {
			value = *text == '$' ? substitute(latest, &text) : NULL;
			if (!value)
				break;
			fputs(value, word.file);
		}
	}
	close_buffer(&word);
	return value && !quote ? word.text : NULL;
}

static const struct variable *read_assignments(const struct variable *latest, const char *file,
					       char *text)
{
	struct variable *variable;
	size_t length;
	char *line;

	while ((line = strsep(&text, "\n"))) {
		line += strspn(line, " \t");
		if (!strncmp(line, "export ", strlen("export ")))
			line += strlen("export ");
		length = strspn(line, NAME_LETTERS);
		if (!length || line[length] != '=')
			continue;
		line[length] = '\0';
		variable = must(malloc(sizeof(*variable)));
		*variable = (struct variable){ line, expand(latest, line + length + 1), file, latest };
		latest = variable;
	}
	return latest;
}

/* The certificate of the key that DKMS signs modules with. Sets @doubt if that is unknown. */
const char *dkms_certificate(const struct patient *patient, const char **doubt)
{
	const struct variable *latest = &(struct variable){ "kernelver", patient->release, NULL, NULL };
	glob_t files;

	glob(SETTINGS, GLOB_NOCHECK, NULL, &files);
	glob(SETTINGS ".d/*.conf", GLOB_APPEND, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc; i++) {
		char *text = read_text_file(files.gl_pathv[i], NULL);

		if (!text && errno == EACCES)
			*doubt = text_of("only root can read %s", files.gl_pathv[i]);
		latest = read_assignments(latest, files.gl_pathv[i], text);
	}

	latest = look_up(latest, "mok_certificate", strlen("mok_certificate"));
	if (latest && !latest->value)
		*doubt = text_of("%s computes mok_certificate", latest->file);
	if (latest && latest->value && *latest->value)
		return latest->value;
	return access(UBUNTU_KEY, F_OK) ? "/var/lib/dkms/mok.pub" : UBUNTU_KEY;
}

/* The log of a failed build for this kernel, or NULL. DKMS moves the log of any other away. */
const char *dkms_failure_log(const struct patient *patient)
{
	glob_t logs;

	if (glob("/var/lib/dkms/latr/*/build/make.log", 0, NULL, &logs))
		return NULL;
	for (size_t i = 0; i < logs.gl_pathc; i++)
		if (strstr(read_first_line(logs.gl_pathv[i]), text_of(" for kernel %s (", patient->release)))
			return logs.gl_pathv[i];
	return NULL;
}
