// SPDX-License-Identifier: GPL-2.0
/*
 * differ stock|compare|show exact|dontneed SEED...
 *
 *   stock    With latr off: record a seed's trace, or if it has one, compare with that.
 *   compare  Compare with the recorded trace.
 *   show     Print every step and note, under the recorded limits.
 *
 * Each difference is a line of seed, name, step, call, stock's value and this run's, with tabs
 * between them. "dontneed" leaves out what that feature is documented to change.
 */
#include <stdlib.h>
#include <string.h>

#include "differ.h"

#define MOST_LOOSENINGS 12

static struct trace stock;

static bool met_oom(void)
{
	return run->trace.ending[OOM_EVENTS].value;
}

static void record(void)
{
	if (plan.memory != ROOMY) {
		run_plan(true);
		choose_limits();
	}
	run_plan(false);
	for (int i = 0; met_oom() && i < MOST_LOOSENINGS; i++) {
		loosen_limits();
		run_plan(false);
	}
	if (run->trace.ending[WAIT_STATUS].value) {
		print_trace();
		errx(2, "seed %ld does not survive on the stock kernel", plan.seed);
	}
	save_trace(&run->trace);
}

static void run_seed(const char *job)
{
	bool on_stock = !strcmp(job, "stock");

	if (!load_trace(&stock)) {
		if (!on_stock)
			errx(2, "seed %ld has no trace; run the job \"stock\" first", plan.seed);
		record();
		return;
	}
	memcpy(run->trace.limits, stock.limits, sizeof(stock.limits));
	run_plan(false);
	if (!strcmp(job, "show"))
		print_trace();
	else
		print_differences(&stock);
	if (on_stock) {
		raise_bounds(&stock);
		save_trace(&stock);
	}
}

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(2, "usage: differ stock|compare|show exact|dontneed SEED...");
	allow_dontneed = !strcmp(argv[2], "dontneed");
	prepare_runs();
	for (int i = 3; i < argc; i++) {
		make_plan(atol(argv[i]));
		run_seed(argv[1]);
	}
	return 0;
}
