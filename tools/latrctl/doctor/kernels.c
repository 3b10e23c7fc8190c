// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <string.h>

#include "doctor/kernels.h"
#include "util/util.h"

/* The rows of one series follow each other. */
static const struct {
	const char *series, *release, *form;
} kernels[] = { KERNELS };

/* Other makers' kernels for RHEL have ".el9.elrepo" or ".el9uek", and no number of an update. */
char *series_of(const char *release)
{
	const char *tag = strstr(release, ".el");
	unsigned int major, minor;

	if (tag && sscanf(tag, ".el%u_%u", &major, &minor) == 2)
		return text_of("RHEL-%u.%u", major, minor);
	if (tag && sscanf(tag, ".el%u", &major) == 1 && !strstr(tag, "elrepo") && !strstr(tag, "uek"))
		return text_of("RHEL-%u", major);
	if (sscanf(release, "%u.%u", &major, &minor) == 2)
		return text_of("%u.%u", major, minor);
	return text_of("%s", release);
}

char *tested_series(void)
{
	char *list = text_of("%s", kernels[0].series);

	for (size_t i = 1; i < ARRAY_SIZE(kernels); i++)
		if (strcmp(kernels[i].series, kernels[i - 1].series))
			list = text_of("%s, %s", list, kernels[i].series);
	return list;
}

bool series_is_tested(const char *series)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		if (!strcmp(kernels[i].series, series))
			return true;
	return false;
}

/* A build from source is not the distribution's binary, even under the same name. */
bool build_is_tested(const char *release)
{
	for (size_t i = 0; i < ARRAY_SIZE(kernels); i++)
		if (!strcmp(kernels[i].release, release) && !strcmp(kernels[i].form, "binary"))
			return true;
	return false;
}
