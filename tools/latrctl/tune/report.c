// SPDX-License-Identifier: GPL-2.0
/* What tune has found: in sentences and lines for latr.conf, as text, JSON and HTML. */
#include <math.h>

#include "apply/config.h"
#include "tune/tune.h"

#define MAX_SENTENCES 12

static const char *const outcomes[] = { [SAME] = "none", [INCONCLUSIVE] = "inconclusive", [BETTER] = "better" };

/* What a program can notice of each opt-in feature that tune tries. */
static const char *const differences[][2] = {
	{ "dontneed", "a purged page that is touched and left all zero can go missing again" },
	{ "prefault", "a page that was never written can be present or missing where stock has it the other way" },
};

static bool is_confirmed(const struct tuning *tuning)
{
	return tuning->confirmation.pairs >= 2;
}

/* The best figures that there are of a candidate, or NULL. */
static const struct experiment *figures_of(const struct tuning *tuning, const struct candidate *candidate)
{
	if (candidate->race.pairs >= 2)
		return &candidate->race;
	return candidate == tuning->winner && is_confirmed(tuning) ? &tuning->confirmation : NULL;
}

static const char *fate_of(const struct tuning *tuning, const struct candidate *candidate)
{
	if (candidate == tuning->winner)
		return "chosen";
	return candidate->dropped_after ? "dropped" : tuning->winner ? "no better" : "undecided";
}

/* The cgroup that the settings are for, or NULL. */
static const char *cgroup_of(const struct experiment *request)
{
	const char *cgroup = request->target.cgroup;

	if (request->has_service && request->target.kind == PROCESS)
		cgroup = read_field(text_of("/proc/%d/cgroup", request->target.pid), "0::");
	return is_service(cgroup) ? cgroup : NULL;
}

/* The lines for latr.conf, or NULL. */
static char *configuration(const struct tuning *tuning)
{
	const struct trial *trial = &tuning->confirmation.trial;
	struct target service = { CGROUP, .cgroup = cgroup_of(&tuning->request) };
	struct scope scope = read_scope();
	struct buffer text;

	if (tuning->outcome != BETTER || trial->without_latr)
		return NULL;
	open_buffer(&text);
	fputs("enabled = yes\n", text.file);
	/* Where latr is on for all already, a `cgroup` would take it from the rest. */
	if (service.cgroup && !(scope.features.count && find_cover(&scope.included, &whole_system)))
		fprintf(text.file, "cgroup = %s\n", quoted_value(service.cgroup));
	if (service.cgroup && tuning->few_defaults)
		fprintf(text.file, "features = %s\n", join_features(&scope.features));
	if (service.cgroup)
		fprintf(text.file, "[%s]\n", quoted_value(service.cgroup));
	for (size_t i = 0; i < trial->features.count; i++)
		if (is_opt_in(trial->features.at[i]))
			add_to_section(&service, trial->features.at[i]);
	fprintf(text.file, "features = %s\npolicy = %s\n",
		service.cgroup ? service.features ?: "default" : join_features(&trial->features), trial->policy);
	return close_buffer(&text);
}

static char *headline(const struct tuning *tuning)
{
	const struct experiment *ab = &tuning->confirmation;

	if (tuning->idle)
		return text_of("Nothing was measured: the service was idle. Start its load, or give a load generator after --.");
	if (tuning->outcome == BETTER)
		return text_of("%s `%s`: %s.", ab->trial.without_latr ? "The best cure needs no latr. It is" : "The best is",
			       ab->name, list_metrics(ab, true, 1 << BETTER));
	if (!is_confirmed(tuning) && tuning->outcome == INCONCLUSIVE)
		return text_of(tuning->interrupted_by == SIGALRM ?
			       "Inconclusive: the time limit came first. Use a longer --time-limit, or shorter runs." :
			       "Inconclusive: tune was interrupted.");
	if (tuning->outcome == INCONCLUSIVE)
		return text_of("Inconclusive: these runs cannot tell whether `%s` helps. %s", ab->name,
			       ab->runs_needed > MAX_RUNS ? "Use longer runs, or a quieter machine." :
			       text_of("To decide, add about %s to --time-limit.",
				       describe_duration(2 * ab->runs_needed * ab->pair_seconds)));
	if (is_confirmed(tuning) && ab->outcome == MIXED)
		return text_of("Nothing helps without a loss: the best candidate, `%s`, has %s, but %s. If that suits you, tune again without the metric that you can spare.",
			       ab->name, list_metrics(ab, true, 1 << BETTER), list_metrics(ab, true, 1 << WORSE));
	if (!tuning->nr_candidates)
		return text_of("Nothing helps: latr finds no shootdown to avoid here, and no page fault to make cheaper.");
	return text_of("Nothing helps: %s.", tuning->winner ?
		       text_of("on fresh runs even the best candidate, `%s`, was no better than stock", ab->name) :
		       "every candidate was worse than stock");
}

static char **explain_winner(const struct tuning *tuning, char **next)
{
	const struct trial *trial = &tuning->confirmation.trial;
	const struct candidate *least = tuning->least;

	if (trial->glibc_tunables)
		*next++ = text_of("Run the program with GLIBC_TUNABLES=%s.", trial->glibc_tunables);
	if (trial->no_huge_pages)
		*next++ = text_of("Set /sys/kernel/mm/transparent_hugepage/enabled to `madvise`, or have the program call prctl(PR_SET_THP_DISABLE), as tune did.");
	for (size_t i = 0; i < ARRAY_SIZE(differences); i++)
		if (has_feature(&trial->features, differences[i][0]))
			*next++ = text_of("%s is opt-in because %s, which only mincore, pagemap or a later userfaultfd shows.",
					  differences[i][0], differences[i][1]);
	if (!trial->without_latr && !cgroup_of(&tuning->request) && tuning->request.target.kind != WHOLE_SYSTEM)
		*next++ = text_of("The lines for latr.conf are for every process. To keep them to one service, add `cgroup = PATH`, or put the last two under a heading `[PATH]`.");
	if (!least)
		*next++ = text_of("latr's default features alone find nothing to do.");
	else if (least != tuning->winner)
		*next++ = text_of("In the race, `%s` alone changed %s by %s.", least->race.name,
				  main_goal(&least->race)->label, describe_change(main_goal(&least->race)));
	return next;
}

/* Sentences, ending with NULL. The first is the answer. */
static char **findings(const struct tuning *tuning)
{
	char **all = must(calloc(MAX_SENTENCES, sizeof(*all))), **next = all;

	*next++ = headline(tuning);
	if (tuning->outcome == BETTER)
		next = explain_winner(tuning, next);
	if (tuning->few_defaults)
		*next++ = text_of("latr is on with only some of its default features, so tune could not try the others. For those, run `latrctl disable` first.");
	if (tuning->too_large)
		*next++ = text_of("Some calls free more than latr holds at once. budget_kb and dontneed_max_kb are for the whole machine, so tune left them; raise them and tune again.");
	if (tuning->request.has_service && tuning->huge_pages_hinder)
		*next++ = text_of("Huge pages keep latr from some calls. Set THP to `madvise`, restart the service and tune again.");
	if (tuning->request.has_service && tuning->faults_often)
		*next++ = text_of("There are many page faults, which glibc's thresholds or huge pages may cure better. tune can try those only on a command that it starts.");
	return all;
}

/* Returns the number of rows, with the headings. */
static int tabulate(const struct tuning *tuning, const char *cells[][TABLE_COLUMNS])
{
	static const char *const headings[] = { "candidate", "runs", "shootdowns", "", "" };
	int rows = 1;

	memcpy(cells[0], headings, sizeof(headings));
	cells[0][3] = main_goal(&tuning->request)->label;
	for_each_candidate(each, tuning) {
		const struct experiment *ab = figures_of(tuning, each);
		const char **row = cells[rows++];

		row[0] = each->race.name;
		row[1] = text_of("%lu", ab ? ab->pairs : 0);
		row[2] = ab ? text_of("%.0f", ab->metrics[SHOOTDOWNS].shown[LATR].mean) : "-";
		row[3] = ab ? describe_change(main_goal(ab)) : "-";
		row[4] = fate_of(tuning, each);
	}
	return rows;
}

#define RACE_METHOD text_of("each against stock, with %d%% confidence intervals", RACE_CONFIDENCE)

static void print_text(const struct tuning *tuning)
{
	const char *cells[MAX_CANDIDATES + 1][TABLE_COLUMNS];
	char *lines = configuration(tuning), *line;

	printf("%s\n\n", terminal_text(tuning->request.subject));
	if (tuning->nr_candidates > 1) {
		printf("The race: %s\n", RACE_METHOD);
		print_table(cells, tabulate(tuning, cells));
	}
	if (is_confirmed(tuning)) {
		printf("Fresh runs of `%s`:\n", tuning->confirmation.name);
		print_comparison(&tuning->confirmation);
	}
	print_sentences(findings(tuning));
	if (lines)
		printf("\nFor /etc/latr.conf%s, and then `latrctl apply`:\n",
		       strchr(lines, '[') ? ", with the section last" : "");
	while ((line = strsep(&lines, "\n")) && *line)
		printf("  %s\n", terminal_text(line));
}

static void print_as_json(const struct tuning *tuning)
{
	struct json_object *report = json_add_object(NULL, NULL), *candidates;

	json_add_text(report, "outcome", outcomes[tuning->outcome]);
	json_add_texts(report, "summary", findings(tuning));
	json_add_text(report, "subject", tuning->request.subject);
	json_add_text(report, "best", tuning->outcome == BETTER ? tuning->confirmation.name : NULL);
	json_add_text(report, "configuration", configuration(tuning));
	candidates = json_add_array(report, "candidates");
	for_each_candidate(each, tuning) {
		struct json_object *object = json_add_object(candidates, NULL);
		const struct experiment *ab = figures_of(tuning, each);
		const struct trial *trial = &each->race.trial;

		json_add_text(object, "name", each->race.name);
		json_add_words(object, "features", join_features(&trial->features));
		json_add_text(object, "policy", trial->policy);
		json_add_text(object, "glibc_tunables", trial->glibc_tunables);
		json_add_bool(object, "no_huge_pages", trial->no_huge_pages);
		json_add_text(object, "fate", fate_of(tuning, each));
		json_add_count(object, "runs", ab ? ab->pairs : 0);
		add_interval(object, "percent", ab ? main_goal(ab)->percent : (struct interval){ NAN, NAN, NAN });
	}
	if (is_confirmed(tuning))
		add_experiment(report, "confirmation", &tuning->confirmation);
	else
		json_add_null(report, "confirmation");
	print_json(report, 0);
}

static char *as_html(const struct tuning *tuning)
{
	const char *cells[MAX_CANDIDATES + 1][TABLE_COLUMNS];
	char *lines = configuration(tuning), *line;
	int rows = tabulate(tuning, cells);
	struct buffer page;

	open_buffer(&page);
	begin_report(page.file, "latrctl tune", tuning->request.subject, tuning->outcome, findings(tuning));
	if (lines) {
		fputs("<h2>For /etc/latr.conf</h2>\n<pre>", page.file);
		while ((line = strsep(&lines, "\n")) && *line)
			fprintf(page.file, "%s\n", html_text(line));
		fputs("</pre>\n", page.file);
	}
	if (tuning->nr_candidates > 1) {
		fprintf(page.file, "<h2>The race</h2>\n<p class='note'>Candidates, %s.</p>\n<div class='wide'><table>\n", RACE_METHOD);
		for (int row = 0; row < rows; row++) {
			fprintf(page.file, "<tr%s>", !row || &tuning->candidates[row - 1] == tuning->winner ? " class='goal'" : "");
			for (int at = 0; at < TABLE_COLUMNS; at++)
				fprintf(page.file, at && row ? "<td>%s</td>" : "<th>%s</th>", html_text(cells[row][at]));
			fputs("</tr>\n", page.file);
		}
		fputs("</table></div>\n", page.file);
	}
	if (is_confirmed(tuning)) {
		fprintf(page.file, "<h2>Fresh runs of <code>%s</code></h2>\n", html_text(tuning->confirmation.name));
		report_comparison(page.file, &tuning->confirmation);
	}
	fputs("</html>\n", page.file);
	return close_buffer(&page);
}

void report_tuning(const struct tuning *tuning)
{
	(tuning->request.json ? print_as_json : print_text)(tuning);
	fflush(stdout);
	if (tuning->request.html) {
		save_file(tuning->request.html, as_html(tuning));
		notice("the report is in %s", tuning->request.html);
	}
}
