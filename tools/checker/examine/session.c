// SPDX-License-Identifier: GPL-2.0
/*
 * A session is the time during which verify has latr to itself.
 *
 * The checks change the module's tunables and read its counters, and both are machine-wide.
 * So a session begins only while latr is off for everybody, and ends once it is on for
 * anybody else. A lease switches it on for our descendants, and the kernel ends that however
 * we exit. The tunables we must put back ourselves. In case we are killed, a second process,
 * the keeper, waits for our end and does so too.
 */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "examine/examine.h"

#define ACTION		"verify latr on this machine"
#define OR_A_GUEST	"or use `latrctl verify --vm`"

static struct value own_settings[NR_TUNABLES];
static int lease = -1;
static bool is_on;
static pid_t keeper;
/* The process group of the running worker, or 0. The keeper shares this page. */
static pid_t *worker_group;

static bool on_for_others(void)
{
	char *scope = sysfs_read_all("scope");
	bool on = !strncmp(scope, "feature ", 8) || strstr(scope, "\nfeature ");

	free(scope);
	return on || sysfs_number(".", "leases") > is_on;
}

/* Changes nothing. From here on, `latrctl apply` and another verify wait for us. */
void claim_latr(void)
{
	const struct target self = { PROCESS, .pid = getpid() };
	const struct target *exclusion;
	struct scope scope;

	if (!module_loaded() && !access("/sys/kernel", F_OK))
		die(EXIT_NO_MODULE, "the latr module is not loaded; run `modprobe latr` as root, " OR_A_GUEST);
	lock_settings(ACTION);
	if (on_for_others())
		die(EXIT_FAILED, "latr is on for other processes, whose settings the checks would change; %s",
		    "end any `latrctl run` or `ab` and run `latrctl disable` first, " OR_A_GUEST);
	scope = read_scope();
	exclusion = find_cover(&scope.excluded, &self);
	if (exclusion)
		die(EXIT_FAILED, "the checks would not be lazy, because %s is excluded; run verify outside it, " OR_A_GUEST,
		    describe_target(exclusion));
}

/* A write drains every CPU, so one that would change nothing is left out. */
static void set(const struct tunable *tunable, const char *value)
{
	if (strcmp(sysfs_read("%s", tunable->name).text, value))
		sysfs_write(tunable->name, value, "change a setting of latr");
}

/* The defaults, except that latr is lazy whether or not that pays. */
void use_test_settings(void)
{
	for (const struct tunable *tunable = tunables; tunable < tunables + NR_TUNABLES; tunable++)
		set(tunable, strcmp(tunable->name, "policy") ? tunable_text(tunable, tunable->normal) :
							       "always");
}

/* Those that the machine had when the session began. */
void use_own_settings(void)
{
	for (int i = 0; i < NR_TUNABLES; i++)
		set(&tunables[i], own_settings[i].text);
}

void note_worker(pid_t group)
{
	*worker_group = group;
}

/* A worker could change a tunable again, so it goes first. */
static void clean_up(void)
{
	for (int tries = 0; *worker_group && tries < 200 && !kill(-*worker_group, SIGKILL); tries++)
		usleep(10000);
	rmdir(site.cgroup);
	if (module_loaded())
		use_own_settings();
}

/* With a session and a name of its own, it outlives a kill of our process group or of "latrctl". */
static _Noreturn void keep(int pipe_from_parent)
{
	sigset_t all;
	char byte;

	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	setsid();
	prctl(PR_SET_NAME, "latr-keeper");
	if (read(pipe_from_parent, &byte, 1) <= 0)
		clean_up();
	_exit(EXIT_OK);
}

/* It inherits the lock on the settings, and must not inherit the lease. */
static void start_keeper(void)
{
	int ends[2];

	fflush(NULL);
	worker_group = mmap(NULL, sizeof(*worker_group), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	keeper = worker_group == MAP_FAILED || pipe2(ends, O_CLOEXEC) ? -1 : fork();
	if (keeper < 0)
		die(EXIT_FAILED, "cannot start a process: %s", strerror(errno));
	close(ends[!keeper]);
	if (!keeper)
		keep(ends[0]);
}

void begin_session(const struct features *features)
{
	struct scope scope = { .features = *features };
	const char *refusal;

	for (int i = 0; i < NR_TUNABLES; i++)
		own_settings[i] = sysfs_read("%s", tunables[i].name);
	start_keeper();
	atexit(end_session);
	lease = open_lease(ACTION);
	add_target(&scope.included, &(struct target){ PROCESS, .pid = getpid() });
	refusal = write_lease(lease, &scope);
	if (refusal)
		die(EXIT_FAILED, "cannot switch latr on for the checks: %s", refusal);
	is_on = true;
}

/* Returns once the hooks are gone. */
void switch_off(void)
{
	if (is_on)
		close(lease);
	is_on = false;
}

/* Why the session cannot go on, or NULL. */
const char *session_trouble(void)
{
	const char *trouble = is_on ? lease_trouble(lease) : NULL;

	if (!trouble && on_for_others())
		return "latr was switched on for other processes meanwhile";
	return trouble;
}

void end_session(void)
{
	pid_t ending = keeper;

	if (!ending)
		return;
	keeper = 0;
	clean_up();
	/* Unless it has died early and been collected, in which case its ID may be another's. */
	if (!waitpid(ending, NULL, WNOHANG)) {
		kill(ending, SIGKILL);
		waitpid(ending, NULL, 0);
	}
	switch_off();
}
