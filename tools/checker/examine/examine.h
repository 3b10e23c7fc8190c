/* SPDX-License-Identifier: GPL-2.0 */
/* One whole run of verify on the kernel that this process runs on. */
#ifndef CHECKER_EXAMINE_H
#define CHECKER_EXAMINE_H

#include "findings/findings.h"

/* examine.c */
int examine(const struct request *request);

/* session.c: the time during which verify has latr to itself */
void claim_latr(void);
void begin_session(const struct features *features);
void use_test_settings(void);
void use_own_settings(void);
void switch_off(void);
const char *session_trouble(void);
void note_worker(pid_t group);
void end_session(void);

/* site.c: what the checks need on this machine */
void require_two_cpus(void);
void survey_site(const struct request *request);
const char *why_site_lacks(unsigned int needs);

/* worker.c: a new process of this program, which runs one check or probe */
#define WORKER_NAME "latrctl-verify-worker"

/* A worker that was stopped, for its time limit or with the run, has the verdict NOT_SHOWN. */
struct work {
	enum verdict verdict;
	bool timed_out;
	char text[400];
};

/* The signal that has cut the run short, or 0. */
extern int ending_signal;

double seconds_now(void);
int new_memory_file(void);
void prepare_for_workers(void);
struct work run_worker(const char *name);
_Noreturn void be_worker(int argc, char **argv);

/* probes.c: measurements that a worker makes in place of a check. Each prints two numbers. */
#define UNMAPPED_PROBE		"reads after munmap"
#define AGED_PROBE		"reads after clear_refs"
#define MUNMAP_LOOP		"munmap loop"
#define PURGE_LOOP		"purge loop"
#define LONE_PURGE_LOOP		"purge loop with one thread"

void run_if_probe(const char *name);

/* machine.c */
bool cpu_has(const char *flag);
void tell_of_machine(void);
const char *find_complaint(const char *log);
void watch_kernel_log(void);
const char *new_complaint(void);

#endif /* CHECKER_EXAMINE_H */
