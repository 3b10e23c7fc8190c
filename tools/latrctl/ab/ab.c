// SPDX-License-Identifier: GPL-2.0
/* latrctl ab: one experiment, and its report. ab.h defines the terms. */
#include "ab/ab.h"
#include "commands.h"

static void conduct(struct experiment *ab)
{
	int lease;

	find_libraries(&ab->trial);
	lease = open_trial_lease(&ab->trial, "switch latr on and off");
	require_target(&ab->target);
	prepare_experiment(ab, lease);
	if (ab->period && !ab->time_limit)
		notice("this takes at least %.0f s", 2 * (ab->runs + ab->warmups) * ab->period);

	watch_interruptions();
	run_pairs(ab, lease);
	if (lease >= 0)
		close(lease);
	if (ab->interrupted_by)
		notice("interrupted after %lu of %lu pairs of runs; latr is as it was before", ab->pairs,
		       ab->runs);
}

static int compare_sides(int argc, char **argv)
{
	struct experiment ab;

	parse_experiment(&ab, argc, argv);
	if (ab.html)
		require_writable(ab.html);

	conduct(&ab);
	if (ab.pairs >= 2) {
		analyse(&ab);
		if (ab.json) {
			print_json(add_experiment(NULL, NULL, &ab), 0);
		} else {
			printf("%s\n", terminal_text(ab.subject));
			print_comparison(&ab);
			print_sentences(conclusions(&ab));
		}
		fflush(stdout);
		if (ab.html) {
			save_file(ab.html, html_report(&ab));
			notice("the report is in %s", ab.html);
		}
	}
	if (ab.interrupted_by)
		die_of(ab.interrupted_by);
	if (ab.fail_on_regression && (ab.outcome == WORSE || ab.outcome == MIXED))
		return EXIT_REGRESSION;
	return EXIT_OK;
}

const struct command ab_command = {
	.name = "ab",
	.run = compare_sides,
	.arguments = "[OPTIONS] [-- COMMAND [ARGUMENT...]]",
	.summary = "Compare a command or a running service under stock and latr",
	.details =
	"  --runs N           Measured runs of each side; default 10\n"
	"  --warmup N         Unmeasured runs of each side before them; default 1\n"
	"  --until-decided SECONDS\n"
	"                     Add runs while the result is inconclusive, up to this limit\n"
	"  --fail-on-regression\n"
	"                     Exit with 5 if time or a --metric is worse with latr\n"
	TRIAL_HELP
	EXPERIMENT_HELP
	"\n"
	"Examples:\n"
	"  latrctl ab --html report.html -- pbzip2 -kf big.tar\n"
	"  latrctl ab --cgroup /system.slice/apache2.service --until-decided 900 \\\n"
	"      --metric Requests/sec --name throughput --better higher \\\n"
	"      --metric '^ +99%' --name p99 --better lower --unit ms \\\n"
	"      -- wrk -L -d 10 http://localhost/\n",
};
