// SPDX-License-Identifier: GPL-2.0
/*
 * Boot a guest that has no network and no disk, and take its events for our own findings.
 *
 * The guest has passed only if it says that it has ended, and its console shows no complaint of
 * the kernel's. One that dies or falls silent has failed, in the check that it had begun.
 */
#include <fcntl.h>
#include <poll.h>
#include <stddef.h>
#include <sys/wait.h>

#include "vm/vm.h"

#define CMDLINE	"console=ttyS0 loglevel=5 panic=-1 panic_on_warn=1 oops=panic no_timer_check " \
		"LD_LIBRARY_PATH=" LIBRARIES_PATH " rdinit=" INIT_PATH

#define KVM_BOOT_SECONDS	30
#define TCG_BOOT_SECONDS	120
/* Longer than the guest's own limit for a worker, several times over. */
#define SILENCE_SECONDS		300
#define SHOWN_BYTES		4000

struct guest {
	const char *qemu, *image;
	int initramfs;
	bool kvm;
	pid_t pid;
	/* QEMU's own messages, the guest's first serial port, and a pipe from its second. */
	int messages, console, events;
	bool fell_silent;
};

static void start(struct guest *guest)
{
	int ends[2];

	show_step(guest->kvm ? "booting the guest under KVM" : "booting the guest under emulation");
	if (pipe(ends))
		die(EXIT_FAILED, "cannot make a pipe: %s", strerror(errno));
	guest->messages = new_memory_file();
	guest->console = new_memory_file();
	guest->events = ends[0];
	guest->pid = fork_child();
	if (guest->pid) {
		close(ends[1]);
		return;
	}
	dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
	dup2(guest->messages, STDOUT_FILENO);
	dup2(guest->messages, STDERR_FILENO);
	/* RHEL's programs need more of a CPU than QEMU's default has. */
	execute((char **)(const char *[]){
		guest->qemu, "-nodefaults", "-no-user-config", "-display", "none", "-no-reboot",
		"-nic", "none", "-m", "1024", "-smp", "2",
		"-accel", guest->kvm ? "kvm" : "tcg,thread=multi",
		"-cpu", guest->kvm ? "host" : "max",
		"-serial", text_of("file:%s", path_of_file(guest->console)),
		"-serial", text_of("file:%s", path_of_file(ends[1])),
		"-kernel", guest->image, "-initrd", path_of_file(guest->initramfs), "-append", CMDLINE,
		NULL
	});
}

static void stop(struct guest *guest)
{
	kill(guest->pid, SIGKILL);
	waitpid(guest->pid, NULL, 0);
	close(guest->events);
}

static bool read_exactly(struct guest *guest, void *to, size_t length, int seconds)
{
	while (length) {
		ssize_t got;

		guest->fell_silent = !poll(&(struct pollfd){ guest->events, POLLIN, 0 }, 1, seconds * 1000);
		got = guest->fell_silent ? 0 : read(guest->events, to, length);
		if (got <= 0)
			return false;
		to += got;
		length -= got;
	}
	return true;
}

static bool read_event(struct guest *guest, struct event *event, int seconds)
{
	memset(event, 0, sizeof(*event));
	return read_exactly(guest, event, offsetof(struct event, text), seconds) &&
	       event->length < sizeof(event->text) &&
	       read_exactly(guest, event->text, event->length, seconds);
}

static char *text_in(int file)
{
	return read_text_file(path_of_file(file), NULL) ?: text_of("%s", "");
}

/* The end of what QEMU or the guest has printed. */
static void show_output(const char *label, int file)
{
	char *rest = text_in(file), *line;

	clear_progress();
	if (strlen(rest) > SHOWN_BYTES)
		rest = strchrnul(rest + strlen(rest) - SHOWN_BYTES, '\n');
	while ((line = strsep(&rest, "\r\n")))
		if (*line)
			fprintf(stderr, "%s: %s\n", label, terminal_text(line));
}

static bool boots(struct guest *guest)
{
	struct event event;

	start(guest);
	if (read_event(guest, &event, guest->kvm ? KVM_BOOT_SECONDS : TCG_BOOT_SECONDS) &&
	    event.kind == GUEST_BOOTED)
		return true;
	stop(guest);
	return false;
}

/* Some hosts have a /dev/kvm that opens, on a CPU that cannot run a stock kernel with it. */
static void boot(struct guest *guest)
{
	bool cpu_can = cpu_has("vmx") || cpu_has("svm");

	guest->kvm = cpu_can && !access("/dev/kvm", R_OK | W_OK);
	if (cpu_can && !guest->kvm)
		notice("cannot use /dev/kvm (%s), so the guest's CPUs are emulated", strerror(errno));
	if (boots(guest))
		return;
	if (guest->kvm) {
		clear_progress();
		notice("the guest does not boot under KVM, so its CPUs are emulated");
		guest->kvm = false;
		if (boots(guest))
			return;
	}
	/* On a busy host, an emulated kernel can hang while it calibrates its clocks. */
	if (guest->fell_silent && boots(guest))
		return;
	show_output("guest", guest->console);
	show_output("qemu", guest->messages);
	die(EXIT_FAILED, "%s did not boot, and latr was not yet loaded; %s", guest->image,
	    "it must be an x86-64 vmlinuz with initramfs, devtmpfs and the 8250 serial driver built in");
}

/* Returns whether the guest said that it has ended, and if so leaves that in @event. */
static bool follow(struct guest *guest, struct event *event)
{
	while (read_event(guest, event, SILENCE_SECONDS)) {
		if (event->kind == GUEST_ENDED)
			return true;
		take_event(event);
	}
	return false;
}

/* The guest's checker has refused to go on. Its last message becomes ours. */
static _Noreturn void repeat_refusal(const struct guest *guest)
{
	static const char prefix[] = "latrctl: ";
	const char *last = "verify ended early in the guest";

	for (char *at = text_in(guest->console); (at = strstr(at, prefix)); at += strlen(prefix))
		last = at + strlen(prefix);
	show_output("guest", guest->console);
	die(EXIT_FAILED, "%.*s%s", (int)strcspn(last, "\r\n"), last,
	    strstr(last, "allow_untested") ? " (here: --parameter allow_untested=1)" : "");
}

/* Fills in the findings. This kernel is left alone. */
void examine_in_guest(const struct request *request, const struct guest_choice *choice)
{
	struct guest guest = { .qemu = find_qemu() };
	const char *module, *complaint;
	struct event last;
	bool ended;

	guest.image = find_image(choice->image);
	module = find_module(choice->module, choice->latrctl);
	require_two_cpus();
	/* Were it ignored, the kernel would throw a child's exit status away. */
	signal(SIGCHLD, SIG_DFL);
	guest.initramfs = pack_initramfs(request, module, choice->parameters);
	boot(&guest);
	tell(FACT_KNOWN, GUEST_IMAGE, 0, 0, guest.image);
	tell(FACT_KNOWN, GUEST_MODULE, 0, 0, module);
	tell(FACT_KNOWN, GUEST_ACCELERATOR, 0, 0, guest.kvm ? "KVM" : "TCG");
	ended = follow(&guest, &last);
	stop(&guest);

	complaint = find_complaint(text_in(guest.console));
	if (ended && !complaint) {
		if (last.numbers[0])
			repeat_refusal(&guest);
		return;
	}
	show_output("guest", guest.console);
	show_output("qemu", guest.messages);
	tell_failure(complaint ?: guest.fell_silent ? "the guest hung" : "the guest died");
}
