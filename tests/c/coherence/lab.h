/* SPDX-License-Identifier: GPL-2.0 */
/* For the checks that `latrctl verify` cannot run, as the machine that it examines is in use. */
#ifndef LATR_LAB_H
#define LATR_LAB_H

#include "harness/steps.h"

#define WORKER_CPUS "/sys/devices/virtual/workqueue/cpumask"

/* These go on from enum need. Each check here has one of the first two, which says why it is here. */
enum lab_need {
	/* It changes something that other processes feel, or may bring the OOM killer. */
	SPARE_MACHINE	= FIRST_LAB_NEED,
	/* Its verdict holds only with nothing else running, or on the lab's nodes or filesystem. */
	KNOWN_MACHINE	= FIRST_LAB_NEED << 1,
	/* Its fault does no harm that a program can see, but the lab's CPU reports it. */
	LAB_CPU		= FIRST_LAB_NEED << 2,
};

void need_kernel(int major, int minor);
long huge_faults(void);
void need_second_node(void);
long oom_events(void);
void in_4_mib_cgroup(void (*body)(void));
void bind_to_node_1(char *page);
int host_virtual_machine(void);
void attach_device(const char *options);
void detach_device(void);
pid_t occupy_peer_cpu(void);
void add_hotplug_tests(void);

#endif /* LATR_LAB_H */
