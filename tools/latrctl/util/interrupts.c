// SPDX-License-Identifier: GPL-2.0
/* The IPIs that each CPU has received, from /proc/interrupts, and the hypercalls that stand in for them. */
#include <cpuid.h>
#include <linux/perf_event.h>
#include <sys/syscall.h>

#include "util/util.h"

#define HYPERVISOR_PRESENT	(1U << 31)	/* leaf 1, ECX */
#define HYPERV_FLUSHES		(1U << 2)	/* leaf 0x40000004, EAX */
#define HYPERCALL_ID		"/sys/kernel/tracing/events/hyperv/hyperv_mmu_flush_tlb_multi/id"

/* Whether this is a guest of Hyper-V, which has asked to do the flushes of other CPUs itself. */
bool flushes_by_hypercall(void)
{
	unsigned int eax, ecx, edx, ebx, name[3];

	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & HYPERVISOR_PRESENT))
		return false;
	__cpuid(0x40000000, eax, name[0], name[1], name[2]);
	if (memcmp(name, "Microsoft Hv", sizeof(name)) || eax < 0x40000004)
		return false;
	__cpuid(0x40000004, eax, ebx, ecx, edx);
	return eax & HYPERV_FLUSHES;
}

/* A counter of the kernel's tracepoint for each CPU, by its number, or -1 for one that is offline. */
static int *open_hypercall_counters(long nr_cpus)
{
	struct perf_event_attr event = { .type = PERF_TYPE_TRACEPOINT, .size = sizeof(event) };
	int *counters = must(calloc(nr_cpus, sizeof(*counters)));
	char *id = read_text_file(HYPERCALL_ID, NULL);
	int error = id ? 0 : errno;

	event.config = id ? strtoul(id, NULL, 10) : 0;
	for (long cpu = 0; cpu < nr_cpus; cpu++) {
		counters[cpu] = error ? -1 : syscall(SYS_perf_event_open, &event, -1, cpu, -1, PERF_FLAG_FD_CLOEXEC);
		if (!error && counters[cpu] < 0 && errno != ENODEV)
			error = errno;
	}
	if (error)
		notice("cannot count Hyper-V's flushes (%s); run this as root, with tracefs mounted on /sys/kernel/tracing",
		       strerror(error));
	free(id);
	return counters;
}

/* The kernel counts these nowhere. Each is taken for one shootdown and one IPI, of the CPU that makes it. */
static void add_hypercalls(struct interrupts *all)
{
	static long nr_cpus;
	static int *counters;
	uint64_t count;

	if (!counters) {
		nr_cpus = sysconf(_SC_NPROCESSORS_CONF);
		counters = open_hypercall_counters(nr_cpus);
	}
	for (struct cpu_interrupts *at = all->at; at < all->at + all->nr_cpus && at->cpu < nr_cpus; at++) {
		if (read(counters[at->cpu], &count, sizeof(count)) == sizeof(count)) {
			at->count[CALL_ROW] += count;
			at->count[TLB_ROW] += count;
		}
	}
}

/* The first line names a column for each online CPU: "CPU0 CPU1 CPU4". */
static void read_columns(struct interrupts *all, char *at)
{
	while (at += strspn(at, " "), !strncmp(at, "CPU", 3)) {
		all->at = must(reallocarray(all->at, all->nr_cpus + 1, sizeof(*all->at)));
		all->at[all->nr_cpus++].cpu = strtoul(at + 3, &at, 10);
	}
}

/* Since boot. */
struct interrupts read_interrupt_totals(void)
{
	static const char *const labels[] = { [CALL_ROW] = "CAL:", [TLB_ROW] = "TLB:" };
	char *table = read_text_file("/proc/interrupts", NULL);
	struct interrupts all = {};

	if (!table)
		die(EXIT_FAILED, "cannot read /proc/interrupts: %s", strerror(errno));
	read_columns(&all, table);
	for (int row = 0; row < NR_INTERRUPT_ROWS; row++) {
		char *at = strstr(table, labels[row]);

		if (!at)
			die(EXIT_FAILED, "/proc/interrupts has no row %s and so is not that of an x86 kernel with SMP",
			    labels[row]);
		at += strlen(labels[row]);
		for (size_t i = 0; i < all.nr_cpus; i++)
			all.at[i].count[row] = strtoul(at, &at, 10);
	}
	free(table);
	return all;
}

/* With Hyper-V's hypercalls since the first call, so only the difference of two readings has meaning. */
struct interrupts read_interrupts(void)
{
	struct interrupts all = read_interrupt_totals();

	if (flushes_by_hypercall())
		add_hypercalls(&all);
	return all;
}

/* The sum over the CPUs that were online both times. Each count may have wrapped once. */
unsigned long long interrupts_between(const struct interrupts *before, const struct interrupts *after,
				      enum interrupt_row row)
{
	unsigned long long sum = 0;
	size_t old = 0;

	for (size_t i = 0; i < after->nr_cpus; i++) {
		while (old < before->nr_cpus && before->at[old].cpu < after->at[i].cpu)
			old++;
		if (old < before->nr_cpus && before->at[old].cpu == after->at[i].cpu)
			sum += (uint32_t)(after->at[i].count[row] - before->at[old].count[row]);
	}
	return sum;
}
