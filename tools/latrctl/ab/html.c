// SPDX-License-Identifier: GPL-2.0
/* The report of latrctl ab: one HTML file, with no script and nothing to fetch. */
#include <sys/utsname.h>
#include <time.h>

#include "ab/ab.h"

static const char head[] =
	"<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n"
	"<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
	"<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
	"<style>\n"
	":root { color-scheme: light dark; --paper: #fff; --ink: #1c2128; --faint: #59636e;\n"
	"  --rule: #dde1e6; --panel: #f4f6f8; --stock: #c4620a; --latr: #0b6bcb;\n"
	"  --good: #1a7f37; --bad: #cf222e }\n"
	"@media (prefers-color-scheme: dark) { :root { --paper: #14181d; --ink: #e6eaee;\n"
	"  --faint: #9aa5b1; --rule: #323a44; --panel: #1e242b; --stock: #f0a04b; --latr: #62b0ff;\n"
	"  --good: #56d364; --bad: #ff7b72 } }\n"
	"body { font: 16px/1.5 system-ui, sans-serif; color: var(--ink); background: var(--paper);\n"
	"  max-width: 900px; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }\n"
	"h1 { margin: 0; font-size: 1.7rem } h2 { margin: 2.2rem 0 .3rem; font-size: 1.15rem }\n"
	"p { margin: .3rem 0 } .note, dt { color: var(--faint) } .note { font-size: .9rem }\n"
	".answer { background: var(--panel); border-radius: 6px; margin: 1.2rem 0; padding: .7rem 1rem;\n"
	"  border-left: 5px solid var(--faint) }\n"
	".answer.better { border-color: var(--good) } .answer:is(.worse, .mixed) { border-color: var(--bad) }\n"
	".answer p:first-child { font-size: 1.15rem; font-weight: 600 }\n"
	"pre { background: var(--panel); border-radius: 6px; padding: .7rem 1rem; overflow-x: auto }\n"
	".wide { overflow-x: auto } .wide > svg { min-width: 700px }\n"
	"table { border-collapse: collapse; width: 100%; font-variant-numeric: tabular-nums }\n"
	"th, td { border-bottom: 1px solid var(--rule); padding: .35rem .6rem; text-align: right;\n"
	"  white-space: nowrap }\n"
	"th:first-child { text-align: left } tbody th { font-weight: inherit }\n"
	"tr.goal { font-weight: 600 } tr:not(.goal) { color: var(--faint) } thead tr th { font-weight: 600 }\n"
	"tr.better td:nth-child(n+4), svg .better { color: var(--good) }\n"
	"tr.worse td:nth-child(n+4), svg .worse { color: var(--bad) }\n"
	"dl { display: grid; grid-template-columns: max-content 1fr; gap: .15rem 1.5rem } dd { margin: 0 }\n"
	".plots { display: grid; gap: 1rem 20px; margin-top: 1rem;\n"
	"  grid-template-columns: repeat(auto-fill, minmax(min(100%, 380px), 1fr)) }\n"
	"figure { margin: 0; break-inside: avoid } figcaption { font-weight: 600; font-size: .95rem }\n"
	"svg { display: block; width: 100% } text { font-size: 13px; fill: var(--faint) }\n"
	"line { stroke: currentColor } rect { fill: currentColor }\n"
	".grid { color: var(--rule) } .zero { color: var(--ink) }\n"
	".stock { color: var(--stock) } .latr, svg .changed { color: var(--latr) }\n"
	"svg .same, svg .inconclusive { color: var(--faint) } line.bar { stroke-width: 2.5 }\n"
	"</style>\n";

/* A name that anyone may have chosen, made safe between tags and in a quoted attribute. */
char *html_text(const char *text)
{
	struct buffer html;

	open_buffer(&html);
	for (text = terminal_text(text); *text; text++)
		fprintf(html.file, strchr("<>&'\"", *text) ? "&#%d;" : "%c", *text);
	return close_buffer(&html);
}

static void print_metrics(FILE *file, const struct experiment *ab)
{
	fputs("<div class='wide'><table>\n<thead><tr><th></th><th class='stock'>stock</th>", file);
	fprintf(file, "<th class='latr'>%s</th><th>change</th><th>verdict</th></tr></thead>\n<tbody>\n", side_name(ab, LATR));
	for_each_metric(metric, ab)
		fprintf(file, "<tr class='%s%s'><th>%s</th><td>%s</td><td>%s</td><td>%s</td><td>%s</td></tr>\n",
			outcome_names[metric->outcome], metric->is_goal ? " goal" : "", html_text(metric->label),
			html_text(describe_estimate(metric, STOCK)),
			html_text(describe_estimate(metric, LATR)), html_text(describe_change(metric)),
			describe_verdict(metric));
	fprintf(file, "</tbody></table></div>\n<p class='note'>%s. The rows in bold decide.</p>\n",
		describe_method(ab));
}

static void print_fact(FILE *file, const char *name, const char *value)
{
	fprintf(file, "<dt>%s</dt><dd>%s</dd>\n", html_text(name), html_text(value));
}

static void print_counters(FILE *file, const struct experiment *ab)
{
	bool any = false;

	fputs("<h2>What latr did</h2>\n", file);
	fputs("<p class='note'>The module's counters for the whole machine, per run with latr.</p>\n<dl>\n",
	      file);
	for (const struct counter *counter = ab->counters; counter->name; counter++) {
		if (counter->total)
			print_fact(file, counter->name, text_of("%.1f \u00b7 %s", (double)counter->total / ab->pairs,
								 describe_counter(counter->name)));
		any |= counter->total;
	}
	fputs(any ? "</dl>\n" : "</dl>\n<p>None of them rose.</p>\n", file);
}

static char *describe_cpus(void)
{
	char *info = read_text_file("/proc/cpuinfo", NULL) ?: "";
	char *line = strstr(info, "model name"), *model = line ? strchr(line, ':') : NULL;

	return text_of("%ld ×%.*s%s", sysconf(_SC_NPROCESSORS_ONLN),
		       model ? (int)strcspn(model + 1, "\n") : 0, model ? model + 1 : "",
		       strstr(info, " hypervisor") ? ", in a virtual machine" : "");
}

static void print_setup(FILE *file, const struct experiment *ab)
{
	time_t now = time(NULL);
	struct utsname system;
	char date[32];

	uname(&system);
	strftime(date, sizeof(date), "%F %R UTC", gmtime(&now));
	fputs("<h2>Setup</h2>\n<dl>\n", file);
	print_fact(file, "Date", date);
	print_fact(file, "Machine", text_of("%s, Linux %s", system.nodename, system.release));
	print_fact(file, "CPUs", describe_cpus());
	print_fact(file, "latrctl", VERSION);
	if (ab->features[LATR])
		print_fact(file, "Features", ab->features[LATR]);
	for (size_t i = 0; ab->features[LATR] && i < NR_TUNABLES; i++)
		print_fact(file, tunables[i].name, (&tunables[i] == POLICY_TUNABLE ? ab->trial.policy : NULL) ?:
						   sysfs_read("%s", tunables[i].name).text);
	if (ab->trial.preload)
		print_fact(file, "Preloaded", ab->trial.preload);
	for (const struct metric *metric = ab->metrics; metric->pattern; metric++)
		print_fact(file, metric->label,
			   text_of("--metric %s%s", shell_word(metric->pattern), !metric->better ? "" :
				   text_of(" --better %s", verdict_names[metric->better])));
	fputs("</dl>\n", file);
}

static void print_method(FILE *file, const struct experiment *ab)
{
	fprintf(file, "<h2>Method</h2>\n<p>After %lu unmeasured, each side had %lu runs, in pairs that take turns to start with stock.\n",
		ab->warmups, ab->pairs);
	fputs("The interval of a change is Student's, on the logarithms of the pairs' ratios, or on their differences if a value is 0.\n", file);
	fprintf(file, "A change is negligible if it is under %g%% or below what can be measured.\n",
		ab->threshold);
	fprintf(file, "If its interval includes zero, it is noise when that rules out a change of %g%%, and inconclusive otherwise.\n",
		ab->margin);
	fprintf(file, "IPIs and shootdowns are the whole machine's, from /proc/interrupts%s. CPU time and RSS are the %s's.</p>\n",
		flushes_by_hypercall() ? ", and each hypercall that flushes counts as one of both" : "",
		ab->has_service ? "service" : "command");
}

void begin_report(FILE *file, const char *title, const char *subject, enum outcome outcome, char **sentences)
{
	fprintf(file, "%s<title>%s: %s</title>\n", head, title, html_text(subject));
	fprintf(file, "<h1>%s</h1>\n<p><code>%s</code></p>\n<div class='answer %s'>\n", title, html_text(subject),
		outcome_names[outcome]);
	while (*sentences)
		fprintf(file, "<p>%s</p>\n", html_text(*sentences++));
	fputs("</div>\n", file);
}

void report_comparison(FILE *file, const struct experiment *ab)
{
	print_metrics(file, ab);
	fputs("<h2>Change from stock</h2>\n", file);
	fputs("<p class='note'>A bar that crosses zero does not show a change. Bars are cut off at the plot's edges.</p>\n",
	      file);
	fputs("<div class='wide'>\n", file);
	plot_changes(file, ab);
	fputs("</div>\n<h2>Every run</h2>\n<p class='note'><span class='stock'>■ stock</span> and\n", file);
	fprintf(file, "<span class='latr'>● %s</span>, each with its mean, whose interval is at the right edge.\n",
		side_name(ab, LATR));
	fputs("An axis need not start at zero.</p>\n<div class='plots'>\n", file);
	for_each_metric(metric, ab)
		plot_runs(file, ab, metric);
	fputs("</div>\n", file);

	if (ab->counters && !ab->trial.without_latr)
		print_counters(file, ab);
	print_setup(file, ab);
	print_method(file, ab);
}

char *html_report(const struct experiment *ab)
{
	struct buffer page;

	open_buffer(&page);
	begin_report(page.file, "Stock against latr", ab->subject, ab->outcome, conclusions(ab));
	report_comparison(page.file, ab);
	fputs("</html>\n", page.file);
	return close_buffer(&page);
}
