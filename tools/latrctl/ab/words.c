// SPDX-License-Identifier: GPL-2.0
/* The result of latrctl ab in words and rounded numbers, for the table and the report alike. */
#include <math.h>

#include "ab/ab.h"

const char *const side_names[NR_SIDES] = { "stock", "latr" };
const char *const verdict_names[] = {
	[NOISE] = "noise", [NEGLIGIBLE] = "negligible", [LOWER] = "lower", [HIGHER] = "higher",
};

const char *const outcome_names[] = {
	[SAME] = "same", [INCONCLUSIVE] = "inconclusive", [CHANGED] = "changed",
	[BETTER] = "better", [WORSE] = "worse", [MIXED] = "mixed",
};

const char *side_name(const struct experiment *ab, enum side side)
{
	return side == LATR && ab->trial.without_latr ? "tuned" : side_names[side];
}

/* The one word that says most. */
const char *describe_verdict(const struct metric *metric)
{
	if (metric->outcome == SAME || metric->outcome == CHANGED)
		return verdict_names[metric->verdict];
	return outcome_names[metric->outcome];
}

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
	struct scale scale = scale_for(metric->unit, fmax(fabs(metric->shown[STOCK].mean),
							  fabs(metric->shown[LATR].mean)));

	if (metric->is_count)
		scale.decimals = scale.decimals > 1;
	if (scale.divisor > 1)
		scale.decimals = fmin(scale.decimals, 2);
	return scale;
}

static char *describe_difference(struct estimate estimate, struct scale scale)
{
	return text_of("%s%.*f ± %.*f%s", estimate.mean > 0 ? "+" : "", scale.decimals,
		       estimate.mean / scale.divisor, scale.decimals, estimate.margin / scale.divisor,
		       scale.suffix);
}

char *describe_estimate(const struct metric *metric, enum side side)
{
	struct scale scale = scale_of(metric);

	return text_of("%.*f%s", scale.decimals, metric->shown[side].mean / scale.divisor, scale.suffix);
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
		return describe_difference(metric->difference, scale_of(metric));
	return text_of("%s%% [%s, %s]", describe_percent(metric->percent.mean, 1000),
		       describe_percent(metric->percent.low, 100),
		       describe_percent(metric->percent.high, 100));
}

char *describe_subject(const struct experiment *ab)
{
	struct buffer text;

	open_buffer(&text);
	if (ab->has_service)
		fprintf(text.file, "%s%s", describe_target(&ab->target),
			ab->command ? ", loaded by " : "");
	for (char **word = ab->command; word && *word; word++)
		fprintf(text.file, "%s%s", word == ab->command ? "" : " ", shell_word(*word));
	return close_buffer(&text);
}

char *describe_method(const struct experiment *ab)
{
	return text_of("%lu %s a side%s; geometric means, changes with %g%% confidence intervals%s", ab->pairs,
		       ab->command ? "runs" : text_of("periods of %g s", ab->period),
		       ab->interrupted_by ? text_of(" (interrupted; %lu were planned)", ab->runs) : "",
		       ab->confidence, ab->time_limit ? ", widened for repeated testing" : "");
}
