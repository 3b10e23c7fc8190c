// SPDX-License-Identifier: GPL-2.0
/* The doctor's checks of the module itself. */
#include <glob.h>

#include "doctor/doctor.h"

/* The log of a failed build for this kernel, or NULL. DKMS moves the log of any other away. */
static const char *dkms_failure_log(const struct patient *patient)
{
	glob_t logs;

	if (glob("/var/lib/dkms/latr/*/build/make.log", 0, NULL, &logs))
		return NULL;
	for (size_t i = 0; i < logs.gl_pathc; i++)
		if (strstr(read_first_line(logs.gl_pathv[i]), text_of(" for kernel %s (", patient->release)))
			return logs.gl_pathv[i];
	return NULL;
}

static void check_module(const struct patient *patient)
{
	const char *log = dkms_failure_log(patient);

	if (patient->loaded)
		report("module", FINE, "loaded", NULL);
	else if (!strcmp(read_first_line("/proc/sys/kernel/modules_disabled"), "1"))
		report("module", FAILURE, "kernel.modules_disabled=1 forbids loading any module",
		       "load latr earlier in the boot, from /etc/modules-load.d");
	else if (patient->installed)
		report("module", NOTE, "installed for this kernel, but not loaded",
		       "run `modprobe latr`, which taints the kernel but switches nothing on, and then doctor again, for the module's own verdict");
	else if (log)
		report("module", FAILURE, text_of("DKMS could not build it for this kernel; see %s", log),
		       "install a newer latr, or boot the earlier kernel; `dkms autoinstall` tries again");
	else
		report("module", WARNING, "not installed for this kernel",
		       "install latr-dkms or run `make install`; if you have, run `dkms autoinstall`");
}

static void check_version(void)
{
	char *version = read_first_line("/sys/kernel/latr/version");

	if (!strcmp(version, VERSION))
		report("version", FINE, "latrctl and the module are both " VERSION, NULL);
	else
		report("version", WARNING,
		       text_of("latrctl is " VERSION ", but the loaded module is %s", version),
		       "install the same version of both, then run `rmmod latr` and `modprobe latr`");
}

static void check_features(void)
{
	struct features supported = supported_features(), others = features_in_state("unsupported");

	if (!supported.count) {
		report("features", FAILURE, "the module supports no feature here",
		       others.count ? feature_reason(others.at[0]) : "reinstall latr");
		return;
	}
	report("features", FINE, text_of("supported: %s", join_features(&supported)), NULL);
	for (size_t i = 0; i < others.count; i++)
		report("features", NOTE,
		       text_of("%s is unsupported: %s", others.at[i], feature_reason(others.at[i])),
		       "`latrctl enable` leaves it out; the other features work without it");
}

void examine_module(const struct patient *patient)
{
	check_module(patient);
	if (patient->loaded) {
		check_version();
		check_features();
	}
}
