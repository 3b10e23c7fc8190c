// SPDX-License-Identifier: GPL-2.0
/* The kernel and the CPU, for a bug report; and the kernel's warnings, oopses and stalls. */
#include <cpuid.h>
#include <fcntl.h>
#include <sys/utsname.h>

#include "examine/examine.h"

#define HYPERVISOR_PRESENT (1U << 31)	/* leaf 1, ECX */

static int kmsg = -1;

/* What /proc/cpuinfo says of the first CPU. */
static char *cpu_field(const char *name)
{
	static const char *all;
	const char *at;

	all = all ?: read_text_file("/proc/cpuinfo", NULL) ?: "";
	at = strstr(all, text_of("\n%s\t", name));
	at = at ? strchrnul(at, ':') : "";
	at += strspn(at, ": ");
	return must(strndup(at, strcspn(at, "\n")));
}

bool cpu_has(const char *flag)
{
	return strstr(text_of(" %s ", cpu_field("flags")), text_of(" %s ", flag));
}

/* The flags that change how TLBs are flushed, or how the module's hooks are entered. */
static const char *notable_flags(void)
{
	static const char *const flags[] = { "pcid", "invpcid", "pti", "ibt", "la57" };
	const char *list = "";

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (cpu_has(flags[i]))
			list = text_of("%s%s%s", list, *list ? " " : "", flags[i]);
	return list;
}

static const char *hypervisor(void)
{
	static const char *const names[][2] = {
		{ "KVMKVMKVM", "KVM" }, { "TCGTCGTCGTCG", EMULATOR }, { "Microsoft Hv", "Hyper-V" },
		{ "VMwareVMware", "VMware" }, { "XenVMMXenVMM", "Xen" }, { "VBoxVBoxVBox", "VirtualBox" },
	};
	unsigned int eax, ebx, ecx, edx, signature[4] = {};

	__cpuid(1, eax, ebx, ecx, edx);
	if (!(ecx & HYPERVISOR_PRESENT))
		return "none";
	__cpuid(0x40000000, eax, signature[0], signature[1], signature[2]);
	for (size_t i = 0; i < ARRAY_SIZE(names); i++)
		if (!strcmp((char *)signature, names[i][0]))
			return names[i][1];
	return *signature ? text_of("%s", (char *)signature) : "unknown";
}

static void tell_fact(enum fact fact, const char *text)
{
	tell(FACT_KNOWN, fact, 0, 0, text);
}

void tell_of_machine(void)
{
	struct utsname kernel;

	uname(&kernel);
	tell_fact(KERNEL_RELEASE, kernel.release);
	tell_fact(KERNEL_BUILD, kernel.version);
	tell_fact(CPU_MODEL, cpu_field("model name"));
	tell_fact(CPU_FLAGS, notable_flags());
	tell_fact(HYPERVISOR, hypervisor());
	tell_fact(MODULE_VERSION, sysfs_read("version").text);
	tell_fact(POLICY, sysfs_read("policy").text);
}

/* Only the start of a line counts: a healthy kernel prints "Spectre V2 : WARNING: ...". */
static bool is_complaint(const char *line)
{
	static const char *const starts[] = {
		"WARNING:", "BUG:", "kernel BUG", "Oops", "general protection fault", "Kernel panic",
		"INFO: task", "rcu: INFO:", "watchdog: BUG:",
	};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (!strncmp(line, starts[i], strlen(starts[i])))
			return true;
	return false;
}

/* The first line of @log that is one, or NULL. */
const char *find_complaint(const char *log)
{
	for (const char *line = log; *line; line += strspn(line, "\r\n")) {
		size_t length;

		/* The time and the caller. */
		while (*line == '[') {
			line += strcspn(line, "]\n");
			line += strspn(line, "] ");
		}
		length = strcspn(line, "\r\n");
		if (is_complaint(line))
			return text_of("the kernel complained: %.*s", (int)length, line);
		line += length;
	}
	return NULL;
}

void watch_kernel_log(void)
{
	kmsg = open("/dev/kmsg", O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (kmsg < 0 || lseek(kmsg, 0, SEEK_END) < 0)
		notice("a warning of the kernel's would go unseen: /dev/kmsg: %s", strerror(errno));
}

/* The first since the last call, or NULL. A record is "PRIORITY,...;TEXT". */
const char *new_complaint(void)
{
	const char *complaint = NULL;
	char record[8192];

	while (!complaint) {
		ssize_t length = read(kmsg, record, sizeof(record) - 1);

		/* That error says that records were overwritten before we read them. */
		if (length < 0 && errno == EPIPE)
			continue;
		if (length <= 0)
			break;
		record[length] = '\0';
		complaint = find_complaint(strchr(record, ';') ? strchr(record, ';') + 1 : record);
	}
	return complaint;
}
