// SPDX-License-Identifier: GPL-2.0
/*
 * From the samples to a verdict. Each interval is Student's, on the changes within pairs.
 *
 * An interval that includes zero does not show that nothing changed: it may only be wide. So a
 * metric counts as the same only if its interval also rules out a change as large as the margin.
 * Otherwise it is inconclusive.
 */
#include <math.h>

#include "ab/ab.h"

/* The steps in which the kernel counts time and memory. */
#define COMMAND_SECONDS_STEP	0.001
#define SERVICE_SECONDS_STEP	0.01
#define RSS_BYTES_STEP		(256 * 1024)

/* Standard errors that a projection adds, so that its runs decide four times in five. */
#define POWER_Z			0.84

/* The measured metric after @metric, or with NULL the first. */
const struct metric *next_metric(const struct experiment *ab, const struct metric *metric)
{
	for (metric = metric ? metric + 1 : ab->metrics; metric < ab->metrics + NR_METRICS; metric++)
		if (metric->samples[STOCK])
			return metric;
	return NULL;
}

/* The probability that |t| is at most sqrt(freedom) * tan(angle), by its finite series. */
static double t_within(double angle, unsigned long freedom)
{
	bool odd = freedom % 2;
	double cosine = cos(angle), term = odd ? cosine : 1, sum = 0;

	for (unsigned long power = odd; power + 2 <= freedom; power += 2) {
		sum += term;
		term *= cosine * cosine * (power + 1) / (power + 2);
	}
	return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

static double t_quantile(double confidence, unsigned long freedom)
{
	double low = 0, high = M_PI_2;

	for (int step = 0; step < 60; step++) {
		double middle = (low + high) / 2;

		*(t_within(middle, freedom) < confidence ? &low : &high) = middle;
	}
	return sqrt(freedom) * tan(low);
}

/* Of @samples, less @base if that is not NULL. */
static struct estimate estimate(const double *samples, const double *base, size_t count, double t)
{
	double mean = 0, squares = 0;

	for (size_t i = 0; i < count; i++) {
		double sample = samples[i] - (base ? base[i] : 0), step = sample - mean;

		mean += step / (i + 1);
		squares += step * (sample - mean);
	}
	return (struct estimate){ mean, t * sqrt(squares / (count - 1) / count) };
}

/* No smaller difference means anything, however often it repeats. */
static double resolution(const struct experiment *ab, enum metric_id id)
{
	switch (id) {
	case TIME:
		return COMMAND_SECONDS_STEP;
	case CPU:
		return ab->has_service ? SERVICE_SECONDS_STEP : COMMAND_SECONDS_STEP;
	case IPIS:
	case SHOOTDOWNS:
		return STRAY_IPIS_PER_SECOND * fmax(1, ab->period ?: ab->metrics[TIME].of[STOCK].mean);
	case PEAK_RSS:
		return RSS_BYTES_STEP;
	default:
		return 0;
	}
}

struct interval interval_of(struct estimate estimate)
{
	return (struct interval){
		estimate.mean, estimate.mean - estimate.margin, estimate.mean + estimate.margin
	};
}

/* The geometric mean of @samples, each over its @base if that is not NULL. */
static struct interval geometric(const double *samples, const double *base, size_t count, double t)
{
	double *logs = must(calloc(count, sizeof(*logs)));
	struct interval mean;

	for (size_t i = 0; i < count; i++)
		logs[i] = log(samples[i] / (base ? base[i] : 1));
	mean = interval_of(estimate(logs, NULL, count, t));
	free(logs);
	return (struct interval){ exp(mean.mean), exp(mean.low), exp(mean.high) };
}

static struct interval in_percent(struct interval value, double origin, double whole)
{
	return (struct interval){
		100 * (value.mean - origin) / whole, 100 * (value.low - origin) / whole, 100 * (value.high - origin) / whole
	};
}

/*
 * Noise mostly multiplies, so the logarithms of the pairs' ratios give an interval
 * that one slow run does not spoil. Where a sample is 0 or less there are none.
 */
static void compare_means(struct metric *metric, size_t pairs, double t)
{
	double least = INFINITY;

	for (size_t i = 0; i < pairs; i++)
		least = fmin(least, fmin(metric->samples[STOCK][i], metric->samples[LATR][i]));
	for (int side = 0; side < NR_SIDES; side++)
		metric->shown[side] = least > 0 ? geometric(metric->samples[side], NULL, pairs, t) :
						  interval_of(metric->of[side]);
	if (least > 0)
		metric->percent = in_percent(geometric(metric->samples[LATR], metric->samples[STOCK], pairs, t), 1, 1);
	else
		metric->percent = in_percent(interval_of(metric->difference), 0, fabs(metric->of[STOCK].mean) ?: NAN);
	if (least == 0 && metric->percent.low < -100)
		metric->percent.low = -100;
}

static enum verdict judge(const struct experiment *ab, const struct metric *metric, double least)
{
	struct interval change = metric->percent;

	if (isnan(change.mean))
		change = interval_of(metric->difference);
	if (change.low <= 0 && change.high >= 0)
		return NOISE;
	if (fabs(metric->difference.mean) < least || fabs(metric->percent.mean) < ab->threshold)
		return NEGLIGIBLE;
	return change.mean < 0 ? LOWER : HIGHER;
}

static enum outcome interpret(const struct experiment *ab, const struct metric *metric, double least)
{
	if (is_change(metric))
		return !metric->better ? CHANGED : metric->verdict == metric->better ? BETTER : WORSE;
	if ((metric->percent.low >= -ab->margin && metric->percent.high <= ab->margin) ||
	    fabs(metric->difference.mean) + metric->difference.margin <= least)
		return SAME;
	return INCONCLUSIVE;
}

/* Metric @id with its results, for intervals of @t standard errors. */
static struct metric assess(const struct experiment *ab, enum metric_id id, double t)
{
	struct metric metric = ab->metrics[id];

	for (int side = 0; side < NR_SIDES; side++)
		metric.of[side] = estimate(metric.samples[side], NULL, ab->pairs, t);
	metric.difference = estimate(metric.samples[LATR], metric.samples[STOCK], ab->pairs, t);
	compare_means(&metric, ab->pairs, t);
	metric.verdict = judge(ab, &metric, resolution(ab, id));
	metric.outcome = interpret(ab, &metric, resolution(ab, id));
	return metric;
}

/*
 * Whoever judges again and again, and stops at the first verdict, is fooled by noise more often
 * than the confidence says. So with --until-decided, look number k takes only 1 / (k (k + 1)) of
 * the allowed risk. Those shares add up to less than 1.
 */
static double confidence_of_look(const struct experiment *ab)
{
	double risk = 1 - ab->confidence / 100;

	return 1 - (ab->time_limit ? risk / (ab->looks * (ab->looks + 1)) : risk);
}

/* The fewest pairs that would decide metric @id, if its mean and spread stayed as they are. */
static unsigned long pairs_to_decide(const struct experiment *ab, enum metric_id id)
{
	unsigned long too_few = ab->pairs, enough = MAX_RUNS + 1;

	while (too_few + 1 < enough) {
		unsigned long pairs = (too_few + enough) / 2;
		double t = t_quantile(confidence_of_look(ab), pairs - 1) + POWER_Z;

		if (assess(ab, id, t * sqrt((double)ab->pairs / pairs)).outcome == INCONCLUSIVE)
			too_few = pairs;
		else
			enough = pairs;
	}
	return enough;
}

/* Needs at least two pairs. */
void analyse(struct experiment *ab)
{
	bool any_better = false;
	double t;

	ab->looks += ab->pairs != ab->pairs_seen;
	ab->pairs_seen = ab->pairs;
	t = t_quantile(confidence_of_look(ab), ab->pairs - 1);
	ab->outcome = SAME;
	ab->runs_needed = 0;

	for (int id = 0; id < NR_METRICS; id++) {
		struct metric *metric = &ab->metrics[id];

		if (!metric->samples[STOCK])
			continue;
		*metric = assess(ab, id, t);
		if (!metric->is_goal)
			continue;
		if (metric->outcome > ab->outcome)
			ab->outcome = metric->outcome;
		any_better |= metric->outcome == BETTER;
		if (metric->outcome == INCONCLUSIVE && !ab->needs_no_projection)
			ab->runs_needed = fmax(ab->runs_needed, pairs_to_decide(ab, id));
	}
	if (ab->outcome == WORSE && any_better)
		ab->outcome = MIXED;
}

bool is_change(const struct metric *metric)
{
	return metric->verdict == LOWER || metric->verdict == HIGHER;
}
