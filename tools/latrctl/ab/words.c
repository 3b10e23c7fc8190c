// SPDX-License-Identifier: GPL-2.0
/* The result of latrctl ab in words and rounded numbers, for the table and the report alike. */
#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ab/experiment.h"
#include "ab/statistics.h"
#include "ab/words.h"
#include "module/counters.h"
#include "module/target.h"
#include "util/buffer.h"
#include "util/output.h"

/* An interval that is wider than this, in percent, could hide a change that matters. */
#define WIDE_MARGIN 5

const char *const side_names[NR_SIDES] = { "stock", "latr" };
const char *const verdict_names[] = {
	[NOISE] = "noise", [NEGLIGIBLE] = "negligible", [LOWER] = "lower", [HIGHER] = "higher",
};

/* About four digits of a value of @size. */
static struct scale scale_for(const char *unit, double size)
{
	struct scale scale = { .divisor = 1, .suffix = *unit ? text_of(" %s", unit) : "" };

	if (!strcmp(unit, "s") && size < 1)
		scale = (struct scale){ .divisor = 1e-3, .suffix = " ms" };
	else if (!strcmp(unit, "bytes") && size >= 1 << 18)
		scale = (struct scale){ .divisor = 1 << 20, .suffix = " MiB" };
	if (size > 0)
		scale.decimals = fmin(fmax(3 - floor(log10(size / scale.divisor)), 0), 12);
	return scale;
}

struct scale scale_of(const struct metric *metric)
{
	struct scale scale = scale_for(metric->unit, fmax(fabs(metric->of[STOCK].mean),
							  fabs(metric->of[LATR].mean)));

	if (metric->is_count)
		scale.decimals = scale.decimals > 1;
	if (scale.divisor > 1)
		scale.decimals = fmin(scale.decimals, 2);
	return scale;
}

static char *describe(struct estimate estimate, struct scale scale, bool sign)
{
	return text_of("%s%.*f ± %.*f%s", sign && estimate.mean > 0 ? "+" : "", scale.decimals,
		       estimate.mean / scale.divisor, scale.decimals, estimate.margin / scale.divisor,
		       scale.suffix);
}

char *describe_estimate(const struct metric *metric, enum side side)
{
	return describe(metric->of[side], scale_of(metric), false);
}

/* From @rough up it has no decimal. With two runs an interval can reach any size. */
static char *describe_percent(double percent, double rough)
{
	if (fabs(percent) >= 1e6)
		return text_of("%+.0e", percent);
	return fabs(percent) < 0.05 ? text_of("0.0") : text_of("%+.*f", fabs(percent) < rough, percent);
}

char *describe_change(const struct metric *metric)
{
	if (isnan(metric->percent.mean))
		return describe(metric->difference, scale_of(metric), true);
	return text_of("%s%% [%s, %s]", describe_percent(metric->percent.mean, 1000),
		       describe_percent(metric->percent.low, 100),
		       describe_percent(metric->percent.high, 100));
}

static void print_shell_word(FILE *file, const char *word)
{
	bool plain = *word;

	for (const char *letter = word; *letter; letter++)
		plain &= isalnum((unsigned char)*letter) || strchr("%+,-./:=@_", *letter);
	if (plain) {
		fputs(word, file);
		return;
	}
	fputc('\'', file);
	for (; *word; word++)
		fprintf(file, *word == '\'' ? "'\\'%c" : "%c", *word);
	fputc('\'', file);
}

char *describe_subject(const struct experiment *ab)
{
	struct buffer text;

	open_buffer(&text);
	if (ab->has_service)
		fprintf(text.file, "%s%s", describe_target(&ab->target),
			ab->command ? ", loaded by " : "");
	for (char **word = ab->command; word && *word; word++) {
		fputs(word == ab->command ? "" : " ", text.file);
		print_shell_word(text.file, *word);
	}
	return close_buffer(&text);
}

char *describe_method(const struct experiment *ab)
{
	return text_of("%lu %s a side%s; means with %g%% confidence intervals", ab->pairs,
		       ab->command ? "runs" : text_of("periods of %g s", ab->period),
		       ab->interrupted_by ? text_of(" (interrupted; %lu were planned)", ab->runs) : "",
		       ab->confidence);
}

static const char *direction(const struct metric *metric)
{
	if (metric->is_count)
		return metric->verdict == LOWER ? "fewer" : "more";
	return verdict_names[metric->verdict];
}

/* "a, b and c", of the metrics with one of the @verdicts, which is a mask. NULL if none has. */
static char *list_metrics(const struct experiment *ab, unsigned int verdicts)
{
	char *list = NULL, *last = NULL;

	for_each_metric(metric, ab) {
		if (!(verdicts & 1 << metric->verdict))
			continue;
		if (last)
			list = list ? text_of("%s, %s", list, last) : last;
		if (!is_change(metric))
			last = text_of("%s", metric->label);
		else if (isnan(metric->percent.mean))
			last = text_of("%s %s", direction(metric), metric->label);
		else
			last = text_of("%.1f%% %s %s", fabs(metric->percent.mean), direction(metric),
				       metric->label);
	}
	return list ? text_of("%s and %s", list, last) : last;
}

static bool avoided_no_ipi(const struct experiment *ab)
{
	for (const struct counter *counter = ab->counters; counter && counter->name; counter++)
		if (!strcmp(counter->name, "ipis_avoided"))
			return !counter->total;
	return false;
}

/* Sentences, ending with NULL. The first is the answer. */
char **conclusions(const struct experiment *ab)
{
	char **all = must(calloc(8, sizeof(*all))), **next = all;
	const char *changes = list_metrics(ab, 1 << LOWER | 1 << HIGHER);
	const char *noise = list_metrics(ab, 1 << NOISE);
	const char *negligible = list_metrics(ab, 1 << NEGLIGIBLE);
	const struct metric *chief = next_metric(ab, NULL);
	double doubt = fmax(-chief->percent.low, chief->percent.high);

	if (changes)
		*next++ = text_of("With latr: %s.", changes);
	else
		*next++ = text_of("Unchanged: latr made no difference beyond noise.");
	if (changes && noise)
		*next++ = text_of("The difference in %s is noise.", noise);
	if (negligible)
		*next++ = text_of("The difference in %s is too small to matter.", negligible);
	if (chief->verdict == NOISE && doubt > WIDE_MARGIN)
		*next++ = text_of("These runs could hide a change in %s of up to %s%%; use more --runs, or a quieter machine.",
				  chief->label, describe_percent(doubt, 0) + 1);
	if (avoided_no_ipi(ab))
		*next++ = text_of("latr found no IPI to avoid; `latrctl top` shows who causes shootdowns.");
	if (!ab->features[LATR])
		*next++ = text_of("Only libtlbmalloc.so was compared, without the module.");
	else if (*ab->features[STOCK])
		*next++ = text_of("latr was on for other processes, so the stock side passed through its hooks too.");
	return all;
}
