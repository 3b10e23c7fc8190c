// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/kernel/latr. The manual describes each file.
 *
 * The files of features and tunables come from the tables of the parts. Every write
 * runs under latr_control_lock, and one that is refused changes nothing.
 */
#include "base/latr.h"

#include <linux/kobject.h>
#include <linux/slab.h>
#include <linux/sysfs.h>

#include "control/control.h"
#include "core/drain.h"
#include "core/state_ring.h"

typedef int latr_show(const void *data, char *page);
typedef int latr_store(const void *data, const char *text);

/**
 * struct latr_file - one file
 * @attribute: its name and mode
 * @show: prints its value
 * @store: takes a new value; NULL if it is read-only
 * @data: for the two above
 */
struct latr_file {
	struct kobj_attribute attribute;
	latr_show *show;
	latr_store *store;
	const void *data;
};

/* A directory's files, and the group that lists them. */
struct latr_files {
	struct attribute_group group;
	unsigned int nr;
	struct latr_file files[96];
	struct attribute *list[96 + 1];
};

static struct kobject *root, *features;
static struct latr_files *settings, *stats;

/* The two files of one feature. */
static struct feature_files {
	struct attribute_group group;
	struct latr_file state, reason;
	struct attribute *list[3];
} *feature_files;

static int parse_switch(const char *file, const char *text, bool *on)
{
	*on = sysfs_streq(text, "1") || sysfs_streq(text, "on");
	if (*on || sysfs_streq(text, "0") || sysfs_streq(text, "off"))
		return 0;
	return latr_fail(-EINVAL, "%s takes 1, 0, on or off", file);
}

static int show_text(const void *text, char *page)
{
	int length;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	length = sysfs_emit(page, "%s\n", (const char *)text);
	mutex_unlock(&latr_control_lock);
	return length;
}

static int show_hooks(const void *unused, char *page)
{
	return latr_hooks_show(page);
}

static int show_enabled(const void *unused, char *page)
{
	return sysfs_emit(page, "%d\n", latr_enabled());
}

static int store_enabled(const void *unused, const char *text)
{
	bool on;

	return parse_switch("enabled", text, &on) ?: latr_set_enabled(on);
}

static int show_state(const void *data, char *page)
{
	const struct latr_feature *feature = data;

	if (feature->refusal[0])
		return sysfs_emit(page, "unsupported\n");
	return sysfs_emit(page, "%s\n", READ_ONCE(feature->on) ? "on" : "off");
}

static int show_reason(const void *data, char *page)
{
	const struct latr_feature *feature = data;

	return sysfs_emit(page, "%s\n", feature->refusal[0] ? feature->refusal : feature->note ?: "");
}

static int store_state(const void *feature, const char *text)
{
	bool on;

	return parse_switch("state", text, &on) ?: latr_set_feature((struct latr_feature *)feature, on);
}

static int show_scope(const void *unused, char *page)
{
	const struct latr_scope *scope;
	int length;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	scope = latr_holder_scope(&latr_operator);
	length = scope ? latr_scope_print(scope, page) : 0;
	mutex_unlock(&latr_control_lock);
	return length;
}

static int store_scope(const void *unused, const char *text)
{
	return latr_holder_write(&latr_operator, text);
}

static int show_leases(const void *unused, char *page)
{
	unsigned int count;

	if (mutex_lock_killable(&latr_control_lock))
		return -EINTR;
	count = latr_count_leases();
	mutex_unlock(&latr_control_lock);
	return sysfs_emit(page, "%u\n", count);
}

static int show_tunable(const void *data, char *page)
{
	const struct latr_tunable *tunable = data;
	unsigned int value = READ_ONCE(*tunable->value);

	if (tunable->words)
		return sysfs_emit(page, "%s\n", tunable->words[value]);
	return sysfs_emit(page, "%u\n", value);
}

static int parse_tunable(const struct latr_tunable *tunable, const char *text, unsigned int *value)
{
	if (tunable->words) {
		*value = __sysfs_match_string(tunable->words, tunable->max + 1, text);
		if (*value > tunable->max)
			return latr_fail(-EINVAL, "%s takes %s or %s", tunable->name,
					 tunable->words[0], tunable->words[tunable->max]);
	} else if (kstrtouint(text, 10, value) || *value < tunable->min || *value > tunable->max) {
		return latr_fail(-EINVAL, "%s takes a whole number from %u to %u",
				 tunable->name, tunable->min, tunable->max);
	}
	return 0;
}

static int store_tunable(const void *data, const char *text)
{
	const struct latr_tunable *tunable = data;
	unsigned int value;
	int error = parse_tunable(tunable, text, &value);

	if (error)
		return error;
	WRITE_ONCE(*tunable->value, value);
	/* What was held under the old value must not outlast it. */
	latr_drain_everybody();
	latr_rings_reset_deadlines();
	return 0;
}

static int show_counter(const void *stat, char *page)
{
	u64 sum;

	if (mutex_lock_killable(&latr_counters_lock))
		return -EINTR;
	sum = latr_stat_sum((unsigned long)stat);
	mutex_unlock(&latr_counters_lock);
	return sysfs_emit(page, "%llu\n", sum);
}

static int show_gauge(const void *gauge, char *page)
{
	return sysfs_emit(page, "%llu\n", ((u64 (*)(void))gauge)());
}

static ssize_t show_file(struct kobject *directory, struct kobj_attribute *attribute, char *page)
{
	const struct latr_file *file = container_of(attribute, struct latr_file, attribute);

	return file->show(file->data, page);
}

static ssize_t store_file(struct kobject *directory, struct kobj_attribute *attribute,
			  const char *text, size_t length)
{
	const struct latr_file *file = container_of(attribute, struct latr_file, attribute);
	int error = mutex_lock_interruptible(&latr_control_lock);

	if (error)
		return error;
	latr_error[0] = '\0';
	error = latr_check_write(attribute->attr.name, text, length) ?: file->store(file->data, text);
	mutex_unlock(&latr_control_lock);
	return error ?: length;
}

static struct attribute *describe(struct latr_file *file, const char *name, latr_show *show,
				  latr_store *store, const void *data)
{
	*file = (struct latr_file){ .show = show, .store = store, .data = data };
	sysfs_attr_init(&file->attribute.attr);
	file->attribute.attr.name = name;
	file->attribute.attr.mode = store ? 0644 : 0444;
	file->attribute.show = show_file;
	file->attribute.store = store ? store_file : NULL;
	return &file->attribute.attr;
}

static void add(struct latr_files *to, const char *name, latr_show *show,
		latr_store *store, const void *data)
{
	if (WARN_ON(to->nr == ARRAY_SIZE(to->files)))
		return;
	to->list[to->nr] = describe(&to->files[to->nr], name, show, store, data);
	to->nr++;
	to->group.attrs = to->list;
}

static void describe_parts(void)
{
	const struct latr_tunable *tunable;
	struct latr_part *part;
	unsigned long stat;

	latr_for_each_part(part)
		for (tunable = part->tunables; tunable && tunable->name; tunable++)
			add(settings, tunable->name, show_tunable, store_tunable, tunable);
	add(settings, "version", show_text, NULL, LATR_VERSION);
	add(settings, "hooks", show_hooks, NULL, NULL);
	add(settings, "error", show_text, NULL, latr_error);
	add(settings, "scope", show_scope, store_scope, NULL);
	add(settings, "leases", show_leases, NULL, NULL);
	add(settings, "enabled", show_enabled, store_enabled, NULL);

	stats->group.name = "stats";
	for (stat = 0; stat < LATR_NR_STATS; stat++)
		add(stats, latr_stat_names[stat], show_counter, NULL, (void *)stat);
	add(stats, "pending_states", show_gauge, NULL, latr_gauge_pending_states);
	add(stats, "held_bytes", show_gauge, NULL, latr_gauge_held_bytes);
	add(stats, "retained_bytes", show_gauge, NULL, latr_gauge_retained_bytes);
	add(stats, "kept_bytes", show_gauge, NULL, latr_gauge_kept_bytes);
}

static int add_features(void)
{
	unsigned int i, nr = 0;
	int error = 0;

	while (latr_features[nr])
		nr++;
	feature_files = kcalloc(nr, sizeof(*feature_files), GFP_KERNEL);
	features = kobject_create_and_add("features", root);
	if (!feature_files || !features)
		return -ENOMEM;
	for (i = 0; i < nr && !error; i++) {
		struct feature_files *files = &feature_files[i];

		files->list[0] = describe(&files->reason, "reason", show_reason, NULL, latr_features[i]);
		files->list[1] = describe(&files->state, "state", show_state, store_state, latr_features[i]);
		files->group = (struct attribute_group){ .name = latr_features[i]->name, .attrs = files->list };
		error = sysfs_create_group(features, &files->group);
	}
	return error;
}

/* latr_sysfs_exit() must follow, even after an error. */
int latr_sysfs_init(void)
{
	latr_holder_add(&latr_operator);
	settings = kvzalloc(sizeof(*settings), GFP_KERNEL);
	stats = kvzalloc(sizeof(*stats), GFP_KERNEL);
	root = kobject_create_and_add("latr", kernel_kobj);
	if (!settings || !stats || !root)
		return -ENOMEM;
	describe_parts();
	/* The settings come last, so whoever finds `enabled` finds the rest. */
	return latr_procfs_init() ?: sysfs_create_group(root, &stats->group) ?: add_features() ?:
	       sysfs_create_group(root, &settings->group);
}

/* Ends with latr off and no way to switch it on. */
void latr_sysfs_exit(void)
{
	kobject_del(features);
	kobject_put(features);
	kobject_del(root);
	kobject_put(root);
	kfree(feature_files);
	kvfree(stats);
	kvfree(settings);

	/* This comes first, or the end of a lease's exclusion would start features. */
	mutex_lock(&latr_control_lock);
	latr_set_enabled(false);
	mutex_unlock(&latr_control_lock);
	latr_procfs_exit();
}
