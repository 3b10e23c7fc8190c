// SPDX-License-Identifier: GPL-2.0
/* The doctor's checks of the CPUs and the hypervisor. */
#include <cpuid.h>
#include <ctype.h>

#include "doctor/doctor.h"

#define HAS_INVLPGB		(1U << 3)	/* leaf 0x80000008, EBX */

#define WITHOUT_IPIS "so munmap sends no IPI for latr to save"
#define MEASURE_THE_REST "measure what the other features gain with `latrctl ab`"
#define WITHOUT_INVLPGB "compare your workload as it is now with latr after a boot with `tlbi=ipi`, " \
			"or `clearcpuid=419` before Linux 7.2; or " MEASURE_THE_REST

static bool cpu_has_flag(const char *flag)
{
	return strstr(text_of("%s ", read_field("/proc/cpuinfo", "flags") ?: ""), text_of(" %s ", flag));
}

/* The kernel lists the flag only if it enforces IBT itself. */
static void check_ibt(void)
{
	if (cpu_has_flag("ibt"))
		report("ibt", NOTE,
		       "on; latr's hooks have been tested under IBT, but only in an emulator",
		       "try latr on a spare machine of this kind first");
	else
		report("ibt", FINE, "off", NULL);
}

/* /proc/cpuinfo has no name for it, and clearcpuid= knows it only by its number. */
static bool uses_invlpgb(const struct patient *patient)
{
	const char *cmdline = read_first_line("/proc/cmdline");
	unsigned int eax, ebx, ecx, edx;

	return kernel_has(patient, "BROADCAST_TLB_FLUSH") && cpu_has_flag("pcid") && !cpu_has_flag("pti") &&
	       !strstr(cmdline, "tlbi=ipi") && !strstr(cmdline, "clearcpuid=419") &&
	       __get_cpuid(0x80000008, &eax, &ebx, &ecx, &edx) && (ebx & HAS_INVLPGB);
}

/* Why the kernel would flush without the function that latr hooks, or NULL. */
static const char *find_bypass(const struct patient *patient)
{
	/* The module knows for sure. */
	if (patient->usable) {
		char *reason = read_first_line("/sys/kernel/latr/features/munmap/reason");

		return strstr(reason, "flushes remote TLBs") ? reason : NULL;
	}
	if (!strcmp(read_first_line("/sys/hypervisor/guest_type"), "PV"))
		return "Xen flushes remote TLBs itself, " WITHOUT_IPIS;
	if (uses_invlpgb(patient))
		return "INVLPGB spares only a process on four or more CPUs its IPIs, but keeps latr from deferring those of any other";
	return NULL;
}

static void check_flushes(const struct patient *patient)
{
	const char *bypass = find_bypass(patient);

	if (bypass)
		report("tlb-flush", WARNING, bypass, strstr(bypass, "INVLPGB") ? WITHOUT_INVLPGB : MEASURE_THE_REST);
	else if (!strcmp(read_first_line("/sys/devices/system/cpu/online"), "0"))
		report("tlb-flush", WARNING, "with one CPU there are no shootdowns",
		       "leave latr off until the machine has more");
	else if (flushes_by_hypercall())
		report("tlb-flush", FINE, "by a hypercall to Hyper-V, which latr saves as it would an IPI", NULL);
	else
		report("tlb-flush", FINE, "by IPI, with no INVLPGB or hypervisor in the way", NULL);
}

static void check_nohz_full(void)
{
	char *cpus = read_first_line("/sys/devices/system/cpu/nohz_full");

	if (isdigit((unsigned char)*cpus))
		report("nohz_full", WARNING,
		       text_of("CPUs %s have no tick to flush at, so latr interrupts them at its deadline",
			       cpus),
		       "raise deadline_ms for fewer IPIs; a use after munmap then goes unnoticed for as long");
	else
		report("nohz_full", FINE, "every busy CPU ticks", NULL);
}

static void check_huge_pages(void)
{
	if (strstr(read_first_line("/sys/kernel/mm/transparent_hugepage/enabled"), "[always]"))
		report("thp", NOTE, "`always`; a purge or unmap of part of a huge page keeps its shootdown",
		       "if `latrctl top` gives that reason, measure with transparent huge pages set to `madvise` too");
	else
		report("thp", FINE, "only programs that ask get huge pages, so those are seldom in latr's way", NULL);
}

void examine_machine(const struct patient *patient)
{
	check_ibt();
	check_flushes(patient);
	check_nohz_full();
	check_huge_pages();
}
