// SPDX-License-Identifier: GPL-2.0
/* The facts about this machine that several checks need. */
#include <string.h>
#include <unistd.h>

#include "doctor/patient.h"
#include "module/module.h"

bool kernel_has(const struct patient *patient, const char *option)
{
	return patient->config && strstr(patient->config, text_of("\nCONFIG_%s=y\n", option));
}

bool feature_is_supported(const char *feature)
{
	return strcmp(sysfs_read("features/%s/state", feature).text, "unsupported");
}

struct patient admit(void)
{
	struct patient patient = {
		.release = read_first_line("/proc/sys/kernel/osrelease"),
		.loaded = module_loaded(),
	};
	char *modules = text_of("/lib/modules/%s", patient.release);

	if (!*patient.release)
		die(EXIT_FAILED, "/proc is not mounted; run `mount -t proc proc /proc`");
	if (access("/sys/kernel", F_OK))
		require_module();
	patient.config = read_text_file(text_of("/boot/config-%s", patient.release), NULL) ?:
			 read_text_file(text_of("%s/config", modules), NULL) ?:
			 read_text_file(text_of("%s/build/.config", modules), NULL);
	patient.installed = strstr(read_text_file(text_of("%s/modules.dep", modules), NULL) ?: "",
				   "/latr.ko");
	if (patient.loaded)
		for (char **feature = sysfs_list("features"); *feature; feature++)
			patient.usable |= feature_is_supported(*feature);
	return patient;
}
