// SPDX-License-Identifier: GPL-2.0
/* The doctor's checks of the module itself. */
#include <string.h>

#include "doctor/dkms.h"
#include "doctor/module.h"
#include "doctor/patient.h"
#include "doctor/report.h"
#include "module/module.h"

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

static void check_features(const struct patient *patient)
{
	char **features = sysfs_list("features"), *supported = NULL;

	if (!patient->usable) {
		report("features", FAILURE, "the module supports no feature here",
		       text_of("%s", *features ? sysfs_read("features/%s/reason", *features).text :
						 "reinstall latr"));
		return;
	}
	for (char **feature = features; *feature; feature++)
		if (feature_is_supported(*feature))
			supported = text_of("%s%s%s", supported ?: "supported: ", supported ? ", " : "",
					    *feature);
	report("features", FINE, supported, NULL);
	for (char **feature = features; *feature; feature++)
		if (!feature_is_supported(*feature))
			report("features", NOTE,
			       text_of("%s is unsupported: %s", *feature,
				       sysfs_read("features/%s/reason", *feature).text),
			       "`latrctl enable` leaves it out; the other features work without it");
}

void examine_module(const struct patient *patient)
{
	check_module(patient);
	if (patient->loaded) {
		check_version();
		check_features(patient);
	}
}
