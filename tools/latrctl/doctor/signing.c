// SPDX-License-Identifier: GPL-2.0
/* The doctor's checks of whether the kernel would accept a module that DKMS has signed. */
#include <glob.h>
#include <limits.h>

#include "doctor/doctor.h"

#define EFI		"/sys/firmware/efi/"
#define GLOBAL(name)	EFI "efivars/" name "-8be4df61-93ca-11d2-aa0d-00e098032b8c"
#define SHIM(name)	EFI "efivars/" name "-605dab50-e046-4300-abb6-3dd810dd8b23"
#define FIRMWARE_KEYS	EFI "efivars/db-d719b2cb-3d3a-4596-a3bc-dad00e67656f"
#define DKMS_SETTINGS	"/etc/dkms/framework.conf"
#define UBUNTU_KEY	"/var/lib/shim-signed/mok/MOK.der"

/* Four bytes of attributes come before the value. */
static bool secure_boot_is_on(void)
{
	size_t size;
	const char *variable = read_text_file(GLOBAL("SecureBoot"), &size);

	return variable && size > 4 && variable[4];
}

/* The word in brackets, as in "none [integrity] confidentiality", or NULL. */
static const char *lockdown_mode(void)
{
	char *mode = strchr(read_first_line("/sys/kernel/security/lockdown"), '[');

	return mode ? strtok(mode + 1, "]") : NULL;
}

/* A list of keys holds each certificate as it is. Sets @denied if only root could tell. */
static bool list_has(const char *path, const char *certificate, size_t length, bool *denied)
{
	size_t size;
	const char *list = read_text_file(path, &size);

	*denied |= !list && errno == EACCES;
	return list && memmem(list, size, certificate, length);
}

static void check_key(const char *path)
{
	char *enrol = text_of("run `mokutil --import %s`, reboot, and confirm it at the console", path);
	size_t size;
	const char *certificate = read_text_file(path, &size);
	bool denied = !certificate && errno == EACCES;

	if (!denied && (!certificate || !size))
		report("signing", FAILURE, "the kernel takes only signed modules, and DKMS has no key yet",
		       text_of("install latr-dkms, which makes one; then %s", enrol));
	else if (certificate && (list_has(EFI "mok-variables/MokListRT", certificate, size, &denied) ||
				 list_has(SHIM("MokListRT"), certificate, size, &denied)))
		report("signing", FINE, text_of("DKMS's key %s is enrolled", path), NULL);
	else if (certificate && list_has(FIRMWARE_KEYS, certificate, size, &denied))
		report("signing", WARNING,
		       "DKMS's key is in the firmware's database, which only some kernels trust for modules",
		       text_of("if `modprobe latr` is refused, %s", enrol));
	else if (certificate && list_has(SHIM("MokNew"), certificate, size, &denied))
		report("signing", FAILURE, "DKMS's key is waiting to be enrolled",
		       "reboot, and choose \"Enroll MOK\" at the console");
	else if (denied)
		report("signing", WARNING, "only root can tell whether DKMS's key is enrolled",
		       "run `sudo latrctl doctor`");
	else
		report("signing", FAILURE,
		       "the kernel takes only signed modules, and DKMS's key is not enrolled",
		       access(EFI, F_OK) ? "sign latr.ko with a key that is built into the kernel" : enrol);
}

/*
 * DKMS's settings are bash scripts, so bash reads @file for us. The answer is "" if the file does
 * not set mok_certificate, "=VALUE" if it does, and otherwise bash's complaint.
 */
static const char *ask_bash(const char *file, const char *release)
{
	static const char script[] =
		"exec 2>&1; kernelver=$1; unset mok_certificate; text=$(<\"$0\");"
		"eval \"${text//$'\\r'}\" </dev/null >/dev/null; echo \"${mok_certificate+=$mok_certificate}\"";
	FILE *bash = popen(text_of("LC_ALL=C bash --norc -uc %s %s %s", shell_word(script),
				   shell_word(file), shell_word(release)), "re");
	char answer[PATH_MAX];
	bool answered = bash && fgets(answer, sizeof(answer), bash);

	if (bash)
		pclose(bash);
	return answered ? must(strndup(answer, strcspn(answer, "\n"))) : "it gave no answer";
}

/* The certificate of the key that DKMS signs modules with. Sets @doubt if that is unknown. */
static const char *dkms_certificate(const struct patient *patient, const char **doubt)
{
	const char *answer = "";
	glob_t files;

	glob(DKMS_SETTINGS, GLOB_NOCHECK, NULL, &files);
	glob(DKMS_SETTINGS ".d/*.conf", GLOB_APPEND, NULL, &files);
	/* DKMS reads them in this order, so the last that has an answer decides. */
	for (size_t i = files.gl_pathc; i-- && !*answer;) {
		const char *file = files.gl_pathv[i];

		if (!access(file, R_OK))
			answer = ask_bash(file, patient->release);
		else if (errno == EACCES)
			*doubt = text_of("only root can read %s", file);
		if (*answer && *answer != '=')
			*doubt = text_of("bash could not evaluate %s: %s", file, answer);
	}
	if (*answer == '=' && answer[1])
		return answer + 1;
	return access(UBUNTU_KEY, F_OK) ? "/var/lib/dkms/mok.pub" : UBUNTU_KEY;
}

static void check_signing(const struct patient *patient)
{
	const char *doubt = NULL, *path = dkms_certificate(patient, &doubt);

	if (doubt)
		report("signing", WARNING, text_of("cannot tell which key DKMS signs with: %s", doubt),
		       "as root, give `mokutil --test-key` the file that mok_certificate names");
	else
		check_key(path);
}

void examine_signing(const struct patient *patient)
{
	const char *lockdown = lockdown_mode();
	bool secure_boot = secure_boot_is_on();
	/* Without securityfs to ask, assume that Secure Boot locks down, as distributions do. */
	bool locked = lockdown ? strcmp(lockdown, "none") : secure_boot;

	report("secure-boot", FINE, secure_boot ? "on" : "off", NULL);
	if (lockdown && !strcmp(lockdown, "confidentiality"))
		report("lockdown", WARNING,
		       "confidentiality, which forbids `latrctl top`, tracepoints and debugfs",
		       "boot with lockdown=integrity if you need them");
	else
		report("lockdown", FINE, lockdown ?: "none that /sys/kernel/security shows", NULL);

	if (patient->loaded)
		report("signing", FINE, "the kernel has accepted the module", NULL);
	else if (locked || !strcmp(read_first_line("/sys/module/module/parameters/sig_enforce"), "Y"))
		check_signing(patient);
	else
		report("signing", FINE, "the kernel needs no signature", NULL);
}
