/* SPDX-License-Identifier: GPL-2.0 */
/* What the user has asked verify to do. */
#ifndef CHECKER_REQUEST_H
#define CHECKER_REQUEST_H

#include <limits.h>

#define MAX_PATTERNS 16

/**
 * struct request - has no pointer, so that a guest can be given a copy
 * @seconds: for how long to repeat the checks; each runs once however long that takes
 * @asked: the features to switch on and check, as far as they are supported. See catalogue.h
 * @named: those of @asked that --features names. The run cannot pass unless it checks each
 * @nr_patterns: with none, every check of the features is wanted
 * @patterns: shell patterns for the names of checks
 * @directory: for the checks' files, or empty to look for one
 */
struct request {
	double seconds;
	unsigned int asked, named;
	int nr_patterns;
	char patterns[MAX_PATTERNS][128];
	char directory[PATH_MAX];
};

#endif /* CHECKER_REQUEST_H */
