/* SPDX-License-Identifier: GPL-2.0 */
/* From the samples to a verdict for each metric. */
#ifndef LATRCTL_AB_STATISTICS_H
#define LATRCTL_AB_STATISTICS_H

#include <stdbool.h>

#include "ab/experiment.h"

#define for_each_metric(each, ab) \
	for (const struct metric *each = next_metric(ab, NULL); each; each = next_metric(ab, each))

struct interval interval_of(struct estimate estimate);
const struct metric *next_metric(const struct experiment *ab, const struct metric *metric);
void analyse(struct experiment *ab);
bool is_change(const struct metric *metric);

#endif /* LATRCTL_AB_STATISTICS_H */
