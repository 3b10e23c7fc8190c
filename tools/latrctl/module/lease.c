// SPDX-License-Identifier: GPL-2.0
/* A lease is a scope that the module ends when its file is closed, however we exit. */
#include <fcntl.h>
#include <sys/file.h>

#include "module/module.h"

#define LEASE		"/proc/latr_lease"
#define TRY_US		50000
#define PATIENT_TRIES	100

static int try_open_lease(void)
{
	int opened = open(LEASE, O_RDWR | O_CLOEXEC), lease;

	if (opened < 0 || opened > STDERR_FILENO)
		return opened;
	/* We were started without a standard stream, and must not print into the lease. */
	lease = fcntl(opened, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	close(opened);
	return lease;
}

bool may_lease(void)
{
	int lease = try_open_lease();

	return lease >= 0 && !close(lease);
}

/* @action completes "only root can". */
int open_lease(const char *action)
{
	int lease = try_open_lease(), error = errno;

	if (lease >= 0)
		return lease;
	require_module();
	if (error == EPERM && !geteuid())
		die(EXIT_NOT_ROOT, "only the host's root, with CAP_SYS_ADMIN, can %s", action);
	if (error == EACCES || error == EPERM)
		die(EXIT_NOT_ROOT, "only root can %s; try again with sudo", action);
	if (access("/proc/self", F_OK))
		die(EXIT_FAILED, "procfs is not mounted; run `mount -t proc proc /proc`");
	die(EXIT_FAILED, "cannot open %s: %s; use the latrctl that came with the module", LEASE,
	    strerror(error));
}

/* Keeps other latrctls from changing the scope until we exit. Only root can hold this lock. */
void lock_settings(const char *action)
{
	int lock = open_lease(action);

	/* Others hold it for a moment, and `latrctl verify` for a minute. */
	for (int tries = 0; flock(lock, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK; tries++) {
		if (tries == PATIENT_TRIES) {
			notice("waiting for another latrctl, such as `latrctl verify`, to end");
			break;
		}
		usleep(TRY_US);
	}
	if (flock(lock, LOCK_EX))
		die(EXIT_FAILED, "cannot lock %s: %s", LEASE, strerror(errno));
}

/* Why the lease is not as last written, or NULL. */
const char *lease_trouble(int lease)
{
	char reason[512] = "";

	if (pread(lease, reason, sizeof(reason) - 1, 0) < 0)
		return "the latr module was unloaded meanwhile";
	reason[strcspn(reason, "\n")] = '\0';
	return *reason ? text_of("%s", reason) : NULL;
}

/* Returns once the change has taken effect: NULL, or else why the module refused it. */
const char *write_lease(int lease, const struct scope *scope)
{
	const char *text = scope_text(scope);
	int error;

	if (write(lease, text, strlen(text)) >= 0)
		return NULL;
	error = errno;
	return lease_trouble(lease) ?: strerror(error);
}
