// SPDX-License-Identifier: GPL-2.0
/* Steps that only the lab's guests allow. */
#include <linux/kvm.h>
#include <linux/mempolicy.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/utsname.h>

#include "lab.h"

void need_kernel(int major, int minor)
{
	int has_major, has_minor;
	struct utsname name;

	NEED(!uname(&name) && sscanf(name.release, "%d.%d", &has_major, &has_minor) == 2);
	if (has_major < major || (has_major == major && has_minor < minor))
		finish(SKIPPED, "this needs Linux %d.%d", major, minor);
}

long huge_faults(void)
{
	need_huge_pages();
	return number_after("/proc/vmstat", "thp_fault_alloc ");
}

void need_second_node(void)
{
	if (access("/sys/devices/system/node/node1", F_OK))
		finish(SKIPPED, "this guest has one node");
}

long oom_events(void)
{
	return number_after(cgroup_file("memory.events"), "\noom ");
}

void in_4_mib_cgroup(void (*body)(void))
{
	/* A collapse by khugepaged charges 2 MiB more, and overflows it on the stock kernel too. */
	NEED(!prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0));
	enter_cgroup("4M", "0");
	body();
}

void bind_to_node_1(char *page)
{
	need_second_node();
	NEED(!syscall(SYS_mbind, page, PAGE, MPOL_BIND, &(unsigned long){ 2 }, 8, 0));
}

/* This gives the process an MMU notifier. Returns the machine's descriptor. */
int host_virtual_machine(void)
{
	int kvm = open("/dev/kvm", O_RDWR), machine;

	if (kvm < 0)
		finish(SKIPPED, "this guest's CPU cannot host a virtual machine");
	machine = ioctl(kvm, KVM_CREATE_VM, 0);
	NEED(machine >= 0);
	return machine;
}

void detach_device(void)
{
	syscall(SYS_delete_module, "walker", 0);
}

/* This gives the process the notifier of a device. tests/c/walker/ has the @options. */
void attach_device(const char *options)
{
	detach_device();
	NEED(!syscall(SYS_finit_module, open("/walker.ko", O_RDONLY), options, 0));
}

/* Start a process that spins there until it is killed. */
pid_t occupy_peer_cpu(void)
{
	pid_t child = fork_to_peer_cpu();

	while (!child)
		relax();
	return child;
}
