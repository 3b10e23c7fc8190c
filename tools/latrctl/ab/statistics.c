// SPDX-License-Identifier: GPL-2.0
/* Student's t intervals, and the verdict on each metric from the changes within pairs. */
#include <math.h>
#include <stdlib.h>

#include "ab/experiment.h"
#include "ab/statistics.h"
#include "util/output.h"

/* An idle machine's own IPIs, and the steps in which the kernel counts time and memory. */
#define STRAY_IPIS_PER_SECOND	20
#define COMMAND_SECONDS_STEP	0.001
#define SERVICE_SECONDS_STEP	0.01
#define RSS_BYTES_STEP		(256 * 1024)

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

/*
 * Noise mostly multiplies, so the logarithms of the pairs' ratios give an interval
 * that one slow run does not spoil. Where a sample is 0 or less there are none.
 */
static struct interval change_in_percent(const struct metric *metric, size_t pairs, double t)
{
	double *logs = must(calloc(pairs, sizeof(*logs))), least = INFINITY, per_cent;
	struct interval change;

	for (size_t i = 0; i < pairs; i++) {
		least = fmin(least, fmin(metric->samples[STOCK][i], metric->samples[LATR][i]));
		logs[i] = log(metric->samples[LATR][i] / metric->samples[STOCK][i]);
	}
	change = interval_of(estimate(logs, NULL, pairs, t));
	free(logs);
	if (least > 0)
		return (struct interval){
			100 * expm1(change.mean), 100 * expm1(change.low), 100 * expm1(change.high)
		};

	per_cent = fabs(metric->of[STOCK].mean) / 100 ?: NAN;
	change = interval_of(metric->difference);
	change = (struct interval){ change.mean / per_cent, change.low / per_cent, change.high / per_cent };
	if (least == 0 && change.low < -100)
		change.low = -100;
	return change;
}

static enum verdict judge(const struct experiment *ab, enum metric_id id)
{
	const struct metric *metric = &ab->metrics[id];
	struct interval change = metric->percent;

	if (isnan(change.mean))
		change = interval_of(metric->difference);
	if (change.low <= 0 && change.high >= 0)
		return NOISE;
	if (fabs(metric->difference.mean) < resolution(ab, id) || fabs(metric->percent.mean) < ab->threshold)
		return NEGLIGIBLE;
	return change.mean < 0 ? LOWER : HIGHER;
}

/* Needs at least two pairs. */
void analyse(struct experiment *ab)
{
	double t = t_quantile(ab->confidence / 100, ab->pairs - 1);

	for (int id = 0; id < NR_METRICS; id++) {
		struct metric *metric = &ab->metrics[id];

		if (!metric->samples[STOCK])
			continue;
		for (int side = 0; side < NR_SIDES; side++)
			metric->of[side] = estimate(metric->samples[side], NULL, ab->pairs, t);
		metric->difference = estimate(metric->samples[LATR], metric->samples[STOCK], ab->pairs, t);
		metric->percent = change_in_percent(metric, ab->pairs, t);
		metric->verdict = judge(ab, id);
	}
}

bool is_change(const struct metric *metric)
{
	return metric->verdict == LOWER || metric->verdict == HIGHER;
}
