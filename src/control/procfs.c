// SPDX-License-Identifier: GPL-2.0
/*
 * The two files in /proc, which sysfs could not hold.
 *
 * A lease is an open /proc/latr_lease. It holds a scope (see core/scope.h)
 * until the file is closed, so a tool that switches latr on for a while leaves
 * nothing behind, even if it is killed. A write replaces the scope. A read gives
 * the reason why the last write failed or the lease has ended, if there is one.
 *
 * sysfs would not tell us of the close, and a device would need /dev and keep the module
 * from being unloaded.
 *
 * /proc/latr_rules has the tallies of the operator's cgroup rules, which can be longer than a page.
 */
#include "base/latr.h"

#include <linux/capability.h>
#include <linux/proc_fs.h>
#include <linux/seq_file.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "control/control.h"

#define REVOKED "latr was disabled meanwhile"

struct lease {
	struct latr_holder holder;
	char error[LATR_MESSAGE_SIZE];
};

static struct proc_dir_entry *lease_file, *rules_file;

static int open_lease(struct inode *inode, struct file *file)
{
	struct lease *lease;

	/* The file's mode would let in the root of a container, where /proc is writable. */
	if (!capable(CAP_SYS_ADMIN))
		return -EPERM;
	lease = kzalloc(sizeof(*lease), GFP_KERNEL);
	if (!lease)
		return -ENOMEM;
	if (mutex_lock_killable(&latr_control_lock)) {
		kfree(lease);
		return -EINTR;
	}
	latr_holder_add(&lease->holder);
	mutex_unlock(&latr_control_lock);
	file->private_data = lease;
	return 0;
}

static int change(struct lease *lease, const char *text, size_t length)
{
	int error = mutex_lock_killable(&latr_control_lock);

	if (error)
		return error;
	if (lease->holder.revoked)
		error = -ECANCELED;
	else
		error = latr_check_write("a lease", text, length) ?:
			latr_holder_write(&lease->holder, text);
	strscpy(lease->error, error ? latr_error : "", sizeof(lease->error));
	mutex_unlock(&latr_control_lock);
	return error;
}

static ssize_t write_lease(struct file *file, const char __user *from, size_t length, loff_t *at)
{
	struct lease *lease = file->private_data;
	char *text = memdup_user_nul(from, min(length, PAGE_SIZE));
	int error;

	if (IS_ERR(text))
		return PTR_ERR(text);
	error = length ? change(lease, text, length) : -EINVAL;
	kfree(text);
	return error ?: length;
}

static ssize_t read_lease(struct file *file, char __user *to, size_t length, loff_t *at)
{
	struct lease *lease = file->private_data;
	char line[LATR_MESSAGE_SIZE + 1];
	int used;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	used = scnprintf(line, sizeof(line), "%s\n", lease->holder.revoked ? REVOKED : lease->error);
	mutex_unlock(&latr_control_lock);
	return simple_read_from_buffer(to, length, at, line, used);
}

static int release_lease(struct inode *inode, struct file *file)
{
	struct lease *lease = file->private_data;

	mutex_lock(&latr_control_lock);
	latr_holder_remove(&lease->holder);
	mutex_unlock(&latr_control_lock);
	/* Readers of the list may still be passing through it. */
	synchronize_rcu();
	kfree(lease);
	return 0;
}

static const struct proc_ops lease_ops = {
	.proc_open = open_lease,
	.proc_read = read_lease,
	.proc_write = write_lease,
	.proc_lseek = default_llseek,
	.proc_release = release_lease,
};

static int show_rules(struct seq_file *out, void *unused)
{
	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	latr_scope_print_tallies(latr_holder_scope(&latr_operator), out);
	mutex_unlock(&latr_control_lock);
	return 0;
}

int latr_procfs_init(void)
{
	lease_file = proc_create("latr_lease", 0600, NULL, &lease_ops);
	rules_file = proc_create_single("latr_rules", 0444, NULL, show_rules);
	return lease_file && rules_file ? 0 : -ENOMEM;
}

/* Releases the leases that are still open. */
void latr_procfs_exit(void)
{
	proc_remove(rules_file);
	proc_remove(lease_file);
}
