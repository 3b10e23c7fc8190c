// SPDX-License-Identifier: GPL-2.0
/* The IPIs that each CPU has received, from /proc/interrupts. */
#include "util/util.h"

/* The first line names a column for each online CPU: "CPU0 CPU1 CPU4". */
static void read_columns(struct interrupts *all, char *at)
{
	while (at += strspn(at, " "), !strncmp(at, "CPU", 3)) {
		all->at = must(reallocarray(all->at, all->nr_cpus + 1, sizeof(*all->at)));
		all->at[all->nr_cpus++].cpu = strtoul(at + 3, &at, 10);
	}
}

struct interrupts read_interrupts(void)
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
