/* SPDX-License-Identifier: GPL-2.0 */
/* The measurements that a worker can make in place of a check. Each prints two numbers. */
#ifndef CHECKER_PROBES_H
#define CHECKER_PROBES_H

#define UNMAPPED_PROBE		"reads after munmap"
#define AGED_PROBE		"reads after clear_refs"
#define MUNMAP_LOOP		"munmap loop"
#define PURGE_LOOP		"purge loop"
#define LONE_PURGE_LOOP		"purge loop with one thread"

void run_if_probe(const char *name);

#endif /* CHECKER_PROBES_H */
