// SPDX-License-Identifier: GPL-2.0
/* Time, in seconds. */
#include "util/util.h"

/* On a clock that never jumps. */
double monotonic_seconds(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

struct timespec timespec_of(double seconds)
{
	return (struct timespec){ seconds, (seconds - (time_t)seconds) * 1e9 };
}
