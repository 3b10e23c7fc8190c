/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Lets one compiled verifier run every search. The environment names the parts
 * that are on and the guard that is removed; neither changes during a search.
 */
#include <stdio.h>
#include <stdlib.h>

/* Spin sets this while it replays a counterexample. */
extern int readtrail;

#define MODEL_IS_SET(variable) ({ \
	static int known = -1; \
	known < 0 ? (known = !!getenv(variable)) : known; \
})

/* A search reports each step once, and a replay every time. _this is the running process. */
#define MODEL_STEP(name) do { \
	static int reported; \
	if (!reported || readtrail) \
		printf("step %s by %s %d\n", name, procname[((P0 *)_this)->_t], \
		       ((P0 *)_this)->_pid); \
	reported = 1; \
} while (0)

#define MODEL_BROKEN(name) (printf("broken %s\n", name) < 0)
