// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/latr, built from tables. docs/usage.md and docs/latrctl.md describe each file. */
#include "base/latr.h"

#include <linux/kobject.h>
#include <linux/slab.h>
#include <linux/sysfs.h>

#include "dontneed/dontneed.h"
#include "control/scope_control.h"
#include "core/state_ring.h"
#include "base/stats.h"
#include "compat/hooks/symbols.h"

/**
 * struct file_spec - one file
 * @show: prints its value
 * @store: takes a new value under latr_control_lock; NULL if it is read-only
 * @data: for the two above
 * @attribute: filled in by add_file()
 * @node: in the list of files to free
 */
struct file_spec {
	int (*show)(void *data, char *page);
	int (*store)(void *data, const char *text);
	void *data;
	struct kobj_attribute attribute;
	struct list_head node;
};

struct tunable {
	const char *name;
	unsigned int *value;
	unsigned int min, max;
};

static struct tunable tunables[] = {
	{ "budget_kb", &latr_budget_kb, 16, 1024 * 1024 },
	{ "deadline_ms", &latr_deadline_ms, 1, 10000 },
	{ "dontneed_max_kb", &latr_dontneed_max_kb, 4, 1024 * 1024 },
};

static LIST_HEAD(files);
static struct kobject *directories[16];
static unsigned int nr_directories;

static int parse_switch(const char *file, const char *text, bool *on)
{
	*on = sysfs_streq(text, "1") || sysfs_streq(text, "on");
	if (*on || sysfs_streq(text, "0") || sysfs_streq(text, "off"))
		return 0;
	return latr_fail(-EINVAL, "%s takes 1, 0, on or off", file);
}

static int show_text(void *text, char *page)
{
	int length;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	length = sysfs_emit(page, "%s\n", (char *)text);
	mutex_unlock(&latr_control_lock);
	return length;
}

static int show_enabled(void *unused, char *page)
{
	return sysfs_emit(page, "%d\n", latr_enabled());
}

static int store_enabled(void *unused, const char *text)
{
	bool on;

	return parse_switch("enabled", text, &on) ?: latr_set_enabled(on);
}

static int show_state(void *data, char *page)
{
	struct latr_feature *feature = data;

	if (feature->refusal[0])
		return sysfs_emit(page, "unsupported\n");
	return sysfs_emit(page, "%s\n", READ_ONCE(feature->on) ? "on" : "off");
}

static int show_reason(void *data, char *page)
{
	const struct latr_feature *feature = data;

	return sysfs_emit(page, "%s\n", feature->refusal[0] ? feature->refusal : feature->note ?: "");
}

static int store_state(void *feature, const char *text)
{
	bool on;

	return parse_switch("state", text, &on) ?: latr_set_feature(feature, on);
}

static int show_scope(void *holder, char *page)
{
	const struct latr_scope *scope;
	int length;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	scope = latr_holder_scope(holder);
	length = scope ? latr_scope_print(scope, page) : 0;
	mutex_unlock(&latr_control_lock);
	return length;
}

static int store_scope(void *holder, const char *text)
{
	return latr_holder_write(holder, text);
}

static int show_leases(void *unused, char *page)
{
	unsigned int count;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	count = latr_count_leases();
	mutex_unlock(&latr_control_lock);
	return sysfs_emit(page, "%u\n", count);
}

static int show_tunable(void *data, char *page)
{
	return sysfs_emit(page, "%u\n", READ_ONCE(*((struct tunable *)data)->value));
}

static int store_tunable(void *data, const char *text)
{
	struct tunable *tunable = data;
	unsigned int value;

	if (kstrtouint(text, 10, &value) || value < tunable->min || value > tunable->max)
		return latr_fail(-EINVAL, "%s takes a whole number from %u to %u",
				 tunable->name, tunable->min, tunable->max);
	WRITE_ONCE(*tunable->value, value);
	/* What was held under the old value must not outlast it. */
	latr_rings_restart();
	latr_features_shed(true);
	return 0;
}

static int show_counter(void *stat, char *page)
{
	return sysfs_emit(page, "%llu\n", latr_stat_read((unsigned long)stat));
}

static int show_pending(void *unused, char *page)
{
	return sysfs_emit(page, "%llu\n", latr_rings_pending());
}

static int show_held(void *unused, char *page)
{
	return sysfs_emit(page, "%llu\n", latr_rings_held_bytes());
}

static int show_retained(void *unused, char *page)
{
	return sysfs_emit(page, "%llu\n", latr_budget_retained());
}

static ssize_t show_file(struct kobject *directory, struct kobj_attribute *attribute, char *page)
{
	struct file_spec *file = container_of(attribute, struct file_spec, attribute);

	return file->show(file->data, page);
}

static ssize_t store_file(struct kobject *directory, struct kobj_attribute *attribute,
			  const char *text, size_t length)
{
	struct file_spec *file = container_of(attribute, struct file_spec, attribute);
	int error = mutex_lock_interruptible(&latr_control_lock);

	if (error)
		return error;
	latr_error[0] = '\0';
	error = latr_check_write(attribute->attr.name, text, length) ?: file->store(file->data, text);
	mutex_unlock(&latr_control_lock);
	return error ?: length;
}

/* The builders pass a failure on as NULL or false, so that callers check once. */
static struct kobject *add_directory(struct kobject *parent, const char *name)
{
	struct kobject *directory = NULL;

	if (parent && nr_directories < ARRAY_SIZE(directories))
		directory = kobject_create_and_add(name, parent);
	if (directory)
		directories[nr_directories++] = directory;
	return directory;
}

static bool add_file(struct kobject *directory, const char *name,
		     int (*show)(void *, char *), int (*store)(void *, const char *), void *data)
{
	struct file_spec *file = directory ? kzalloc(sizeof(*file), GFP_KERNEL) : NULL;

	if (!file)
		return false;
	list_add(&file->node, &files);
	file->show = show;
	file->store = store;
	file->data = data;
	sysfs_attr_init(&file->attribute.attr);
	file->attribute.attr.name = name;
	file->attribute.attr.mode = store ? 0644 : 0444;
	file->attribute.show = show_file;
	file->attribute.store = store ? store_file : NULL;
	return !sysfs_create_file(directory, &file->attribute.attr);
}

static bool add_stats(struct kobject *directory)
{
	unsigned long stat;

	for (stat = 0; stat < LATR_NR_STATS; stat++)
		if (!add_file(directory, latr_stat_names[stat], show_counter, NULL, (void *)stat))
			return false;
	return add_file(directory, "pending_states", show_pending, NULL, NULL) &&
	       add_file(directory, "held_bytes", show_held, NULL, NULL) &&
	       add_file(directory, "retained_bytes", show_retained, NULL, NULL);
}

static bool add_features(struct kobject *parent)
{
	struct latr_feature *const *feature;

	for (feature = latr_features; *feature; feature++) {
		struct kobject *directory = add_directory(parent, (*feature)->name);

		if (!add_file(directory, "reason", show_reason, NULL, *feature) ||
		    !add_file(directory, "state", show_state, store_state, *feature))
			return false;
	}
	return true;
}

static bool add_settings(struct kobject *root)
{
	struct tunable *tunable;

	for (tunable = tunables; tunable < tunables + ARRAY_SIZE(tunables); tunable++)
		if (!add_file(root, tunable->name, show_tunable, store_tunable, tunable))
			return false;
	return add_file(root, "version", show_text, NULL, LATR_VERSION) &&
	       add_file(root, "hooks", latr_symbols_show_hooks, NULL, NULL) &&
	       add_file(root, "error", show_text, NULL, latr_error) &&
	       add_file(root, "scope", show_scope, store_scope, &latr_operator) &&
	       add_file(root, "leases", show_leases, NULL, NULL) &&
	       add_file(root, "enabled", show_enabled, store_enabled, NULL);
}

int latr_sysfs_init(void)
{
	struct kobject *root = add_directory(kernel_kobj, "latr");

	latr_holder_add(&latr_operator);
	if (!latr_leases_init() && add_stats(add_directory(root, "stats")) &&
	    add_features(add_directory(root, "features")) && add_settings(root))
		return 0;
	return -ENOMEM;
}

/* Ends with latr off and no way to switch it on. Also cleans up after a failed init. */
void latr_sysfs_exit(void)
{
	struct file_spec *file, *next;

	while (nr_directories) {
		kobject_del(directories[--nr_directories]);
		kobject_put(directories[nr_directories]);
	}
	list_for_each_entry_safe(file, next, &files, node)
		kfree(file);

	/* This comes first, or the end of a lease's exclusion would start features. */
	mutex_lock(&latr_control_lock);
	latr_set_enabled(false);
	mutex_unlock(&latr_control_lock);
	latr_leases_exit();
}
