// SPDX-License-Identifier: GPL-2.0
/* The plots of latrctl ab's report, as SVG. html.c has their styles. */
#include <math.h>

#include "ab/ab.h"

/* Maps the values from @low to @high onto the pixels from @from to @to. */
struct axis {
	double low, high, step;
	double from, to;
};

/* Widens the range to about @ticks round steps. */
static struct axis round_axis(double low, double high, int ticks, double from, double to)
{
	double span = high - low ?: fabs(high) ?: 1, rough = span / ticks;
	double power = pow(10, floor(log10(rough)));
	double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : rough > power ? 2 : 1);

	low = floor(low / step) * step;
	return (struct axis){ low, fmax(ceil(high / step) * step, low + step), step, from, to };
}

static double place(const struct axis *axis, double value)
{
	double share = (value - axis->low) / (axis->high - axis->low);

	return axis->from + fmin(fmax(share, 0), 1) * (axis->to - axis->from);
}

static int count_steps(const struct axis *axis)
{
	return fmin(round((axis->high - axis->low) / axis->step), 20);
}

static char *tick_label(const struct axis *axis, int tick)
{
	double value = axis->step * round(axis->low / axis->step + tick);

	if (fabs(value) >= 1e6)
		return text_of("%.5g%s", value / (fabs(value) < 1e9 ? 1e6 : 1e9), fabs(value) < 1e9 ? "M" : "G");
	return text_of("%.*f", (int)fmax(-floor(log10(axis->step)), 0), value ?: 0);
}

static void line(FILE *file, const char *class, double x1, double y1, double x2, double y2)
{
	fprintf(file, "<line class='%s' x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f'/>\n", class, x1, y1, x2, y2);
}

static void label(FILE *file, const char *anchor, double x, double y, const char *text)
{
	fprintf(file, "<text text-anchor='%s' x='%.1f' y='%.1f'>%s</text>\n", anchor, x, y,
		html_text(text));
}

/* The sides differ in shape too, for readers who cannot tell the colours apart. */
static void dot(FILE *file, const char *class, bool square, double x, double y, const char *tip)
{
	fprintf(file, "<rect class='%s' x='%.1f' y='%.1f' width='8' height='8' rx='%d'><title>%s</title></rect>\n",
		class, x - 4, y - 4, square ? 0 : 4, html_text(tip));
}

/* A row for each metric: its change in percent, with the interval. */
void plot_changes(FILE *file, const struct experiment *ab)
{
	const int row = 30;
	double low = -1, high = 1, y = row / 2;
	int bottom = 0;
	struct axis axis;

	for_each_metric(metric, ab) {
		bottom += row;
		/* A count that is near 0 can swing by many times itself, and would dwarf the rest. */
		if (isfinite(metric->percent.mean)) {
			low = fmax(fmin(low, metric->percent.low), -100);
			high = fmin(fmax(high, metric->percent.high), 100);
		}
	}
	axis = round_axis(low, high, 8, 165, 610);

	fprintf(file, "<svg viewBox='0 0 900 %d' role='img' aria-label='Changes with latr'>\n", bottom + 24);
	for (int tick = 0; tick <= count_steps(&axis); tick++) {
		double x = place(&axis, axis.low + tick * axis.step);

		line(file, "grid", x, 0, x, bottom);
		label(file, "middle", x, bottom + 17, text_of("%s%%", tick_label(&axis, tick)));
	}
	line(file, "zero", place(&axis, 0), 0, place(&axis, 0), bottom);

	for_each_metric(metric, ab) {
		const char *class = text_of("bar %s", outcome_names[metric->outcome]);
		struct interval percent = metric->percent;

		label(file, "end", 150, y + 4, metric->label);
		label(file, "start", 625, y + 4,
		      text_of("%s, %s", describe_change(metric), describe_verdict(metric)));
		if (isfinite(percent.mean)) {
			line(file, class, place(&axis, percent.low), y, place(&axis, percent.high), y);
			dot(file, class, false, place(&axis, percent.mean), y, describe_change(metric));
		}
		y += row;
	}
	fputs("</svg>\n", file);
}

static struct axis value_axis(const struct experiment *ab, const struct metric *metric, double divisor)
{
	double low = INFINITY, high = -INFINITY, least_span;

	for (int side = 0; side < NR_SIDES; side++) {
		for (size_t pair = 0; pair < ab->pairs; pair++) {
			low = fmin(low, metric->samples[side][pair] / divisor);
			high = fmax(high, metric->samples[side][pair] / divisor);
		}
	}
	/* Zoomed in any further, a trifle would fill the plot. */
	least_span = fmax(fabs(high) / 20, metric->is_count ? 4 : 0);
	if (high - low < least_span) {
		low = fmax((low + high - least_span) / 2, low < 0 ? -INFINITY : 0);
		high = low + least_span;
	}
	return round_axis(low, high, 4, 170, 10);
}

/* Every run in the order that it was made, over each side's mean. With few runs its interval fills the axis. */
void plot_runs(FILE *file, const struct experiment *ab, const struct metric *metric)
{
	struct scale scale = scale_of(metric);
	struct axis y = value_axis(ab, metric, scale.divisor);
	struct axis x = { -0.5, 2 * ab->pairs - 0.5, 1, 64, 418 };

	fprintf(file, "<figure><figcaption>%s%s%s</figcaption>\n", html_text(metric->label),
		*scale.suffix ? "," : "", html_text(scale.suffix));
	fprintf(file, "<svg viewBox='0 0 440 196' role='img' aria-label='%s in each run'>\n",
		html_text(metric->label));
	for (int tick = 0; tick <= count_steps(&y); tick++) {
		double at = place(&y, y.low + tick * y.step);

		line(file, "grid", x.from, at, x.to, at);
		label(file, "end", x.from - 6, at + 4, tick_label(&y, tick));
	}
	label(file, "start", x.from, 190, "first run");
	label(file, "end", x.to, 190, "last run");

	for (int side = 0; side < NR_SIDES; side++) {
		struct interval shown = metric->shown[side];
		double mean = place(&y, shown.mean / scale.divisor), edge = x.to + 8 + 8 * side;

		line(file, side_names[side], x.from, mean, edge, mean);
		line(file, text_of("bar %s", side_names[side]), edge, place(&y, shown.low / scale.divisor), edge,
		     place(&y, shown.high / scale.divisor));
	}
	for (size_t run = 0; run < 2 * ab->pairs; run++) {
		enum side side = side_at(run / 2, run % 2);
		double value = metric->samples[side][run / 2] / scale.divisor;

		dot(file, side_names[side], side == STOCK, place(&x, run), place(&y, value),
		    text_of("%s, run %zu: %.*f%s", side_names[side], run / 2 + 1, scale.decimals, value,
			    scale.suffix));
	}
	fputs("</svg></figure>\n", file);
}
