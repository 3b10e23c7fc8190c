// SPDX-License-Identifier: GPL-2.0
/* The doctor's checks of how the kernel was built and booted, and of what else hooks it. */
#include <fnmatch.h>
#include <glob.h>

#include "doctor/doctor.h"

#define HOW_TO_VERIFY \
	"run `latrctl verify --vm`, which risks nothing, and then `latrctl verify` on the real CPUs"

/*
 * The kernels that latr supports, from dkms.conf. A release is what `uname -r` prints. Its series
 * is a name such as 6.12 or RHEL-9.6, and the rows of one series follow each other.
 */
static const struct {
	const char *series, *release, *form;
} kernels[] = { KERNELS };

/* Other makers' kernels for RHEL have ".el9.elrepo" or ".el9uek", and no number of an update. */
static char *series_of(const char *release)
{
	const char *tag = strstr(release, ".el");
	unsigned int major, minor;

	if (tag && sscanf(tag, ".el%u_%u", &major, &minor) == 2)
		return text_of("RHEL-%u.%u", major, minor);
	if (tag && sscanf(tag, ".el%u", &major) == 1 && !strstr(tag, "elrepo") && !strstr(tag, "uek"))
		return text_of("RHEL-%u", major);
	if (sscanf(release, "%u.%u", &major, &minor) == 2)
		return text_of("%u.%u", major, minor);
	return text_of("%s", release);
}

static char *supported_series(void)
{
	char *list = text_of("%s", kernels[0].series);

	for (size_t i = 1; i < ARRAY_SIZE(kernels); i++)
		if (strcmp(kernels[i].series, kernels[i - 1].series))
			list = text_of("%s, %s", list, kernels[i].series);
	return list;
}

static bool series_is_listed(const char *series, bool for_this_version)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		if (!strcmp(kernels[i].series, series) && !(for_this_version && !strcmp(kernels[i].form, "earlier")))
			return true;
	return false;
}

/* A build from source is not the distribution's binary, even under the same name. */
static bool build_is_tested(const char *release)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		if (!strcmp(kernels[i].release, release) && !strcmp(kernels[i].form, "binary"))
			return true;
	return false;
}

static void check_series(const struct patient *patient)
{
	const char *release = patient->release, *series = series_of(release);
	bool supported = series_is_listed(series, false);

	if (!supported)
		report("kernel", patient->usable ? WARNING : FAILURE,
		       text_of("Linux %s is not of a supported series (%s)", release, supported_series()),
		       patient->usable ? "before you trust it with data, " HOW_TO_VERIFY :
		       "boot a supported one; or load latr with allow_untested=1 at your own risk, after `latrctl verify --vm` has passed");
	else
		report("kernel", FINE, text_of("Linux %s is of a supported series, %s", release, series), NULL);

	if (build_is_tested(release))
		report("build", FINE, "latr's tests have passed on this very build", NULL);
	else if (series_is_listed(series, true))
		report("build", NOTE, "latr's tests have not run on this very build", HOW_TO_VERIFY);
	else if (supported)
		report("build", NOTE, "only an earlier version of latr has been tested on this series", HOW_TO_VERIFY);
}

static void check_btf(const struct patient *patient)
{
	if (kernel_has(patient, "DEBUG_INFO_BTF") || !access("/sys/kernel/btf/vmlinux", F_OK))
		report("btf", FINE, "the module can check the kernel's prototypes", NULL);
	else
		report("btf", WARNING, "the kernel has no BTF, so the module cannot check its prototypes",
		       "boot a kernel with CONFIG_DEBUG_INFO_BTF, or " HOW_TO_VERIFY);
}

/* Debian, Ubuntu and RHEL end a release with a flavour or the architecture, which `make install` does not. */
static bool is_packaged(const char *release)
{
	return !fnmatch("*@(-amd64|.x86_64*|-[0-9]*-[a-z]*)", release, FNM_EXTMATCH);
}

static void check_headers(const struct patient *patient)
{
	char *build = text_of("/lib/modules/%s/build", patient->release);
	const char *install = access("/etc/redhat-release", F_OK) ? "apt install linux-headers" :
								    "dnf install kernel-devel";

	if (!access(text_of("%s/Makefile", build), F_OK))
		report("headers", FINE, text_of("in %s", build), NULL);
	else
		report("headers", patient->loaded || patient->installed ? WARNING : FAILURE,
		       text_of("none in %s, so the module cannot be built", build),
		       is_packaged(patient->release) ? text_of("run `%s-%s`", install, patient->release) :
		       "make that path a link to the tree in which this kernel was built");
}

static void check_ftrace(const struct patient *patient)
{
	static const char *const needed[] = {
		"SMP", "DYNAMIC_FTRACE_WITH_ARGS", "KPROBES", "KALLSYMS_ALL"
	};
	char *missing = NULL;

	for (size_t i = 0; patient->config && !patient->loaded && i < ARRAY_SIZE(needed); i++)
		if (!kernel_has(patient, needed[i]))
			missing = text_of("%s CONFIG_%s", missing ?: "", needed[i]);

	if (missing)
		report("ftrace", FAILURE, text_of("the kernel was built without%s", missing),
		       "boot a kernel with those options, such as Debian's");
	else if (!strcmp(read_first_line("/proc/sys/kernel/ftrace_enabled"), "0"))
		report("ftrace", FAILURE, "switched off", "run `sysctl kernel.ftrace_enabled=1`");
	else if (!patient->config && !patient->loaded)
		report("ftrace", WARNING, "unknown, as the kernel's configuration is not in /boot",
		       "install the kernel's headers, which have a copy");
	else
		report("ftrace", FINE, "available, with kprobes and all symbols", NULL);
}

static void check_cfi(const struct patient *patient)
{
	if (patient->usable || patient->config) {
		if (!patient->usable && (kernel_has(patient, "CFI") || kernel_has(patient, "CFI_CLANG") ||
					 kernel_has(patient, "FINEIBT")))
			report("cfi", FAILURE, "the kernel uses kCFI or FineIBT",
			       "boot a kernel built without them, such as Debian's");
		else
			report("cfi", FINE, "the kernel uses neither kCFI nor FineIBT", NULL);
	} else {
		report("cfi", NOTE, "unknown, as the kernel's configuration is not in /boot",
		       "load the module, which refuses a kernel with kCFI or FineIBT");
	}
}

static void check_lto(const struct patient *patient)
{
	if (kernel_has(patient, "LTO"))
		report("lto", patient->usable ? WARNING : FAILURE,
		       "the kernel was built with LTO, which can inline any function that latr hooks",
		       "boot a kernel built without it, such as Debian's");
}

static void check_off_switch(void)
{
	if (booted_with_latr_off())
		report("boot-switch", FAILURE, "latr.off on the kernel's command line keeps latr off",
		       "remove it from the boot loader's configuration, and reboot");
	else
		report("boot-switch", FINE, "latr.off is not set", NULL);
}

/* Each patched function is a directory /sys/kernel/livepatch/PATCH/vmlinux/FUNCTION,POSITION. */
static void check_livepatches(void)
{
	char *hooks = read_text_file("/sys/kernel/latr/hooks", NULL);
	bool clash = false;
	glob_t found;

	if (glob("/sys/kernel/livepatch/*/vmlinux/*,*", 0, NULL, &found)) {
		report("livepatch", FINE, "none is loaded", NULL);
		return;
	}
	if (!hooks) {
		report("livepatch", WARNING, "a livepatch is loaded, and may replace a function that latr hooks",
		       "run `modprobe latr`, which taints the kernel but switches nothing on, and then doctor again");
		return;
	}
	hooks = text_of("\n%s", hooks);
	for (size_t i = 0; i < found.gl_pathc; i++) {
		char *patch = found.gl_pathv[i] + strlen("/sys/kernel/livepatch/");
		char *function = strrchr(patch, '/') + 1;

		*strchr(patch, '/') = '\0';
		*strchr(function, ',') = '\0';
		if (!strstr(hooks, text_of("\n%s\n", function)))
			continue;
		clash = true;
		report("livepatch", FAILURE, text_of("%s replaces %s, which latr hooks", patch, function),
		       "boot a kernel that has the fix built in, and so needs no such patch");
	}
	if (!clash)
		report("livepatch", FINE, "none replaces a function that latr hooks", NULL);
}

void examine_kernel(const struct patient *patient)
{
	check_series(patient);
	check_headers(patient);
	check_ftrace(patient);
	check_btf(patient);
	check_cfi(patient);
	check_lto(patient);
	check_off_switch();
	check_livepatches();
}
