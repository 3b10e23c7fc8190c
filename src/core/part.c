// SPDX-License-Identifier: GPL-2.0
/*
 * Start and stop parts in an order that is safe.
 *
 * A part starts after all that it needs: its hooks are attached, it prepares
 * itself, and its self-test must pass. Only then may a feature begin lazy work.
 * Stopping goes backwards, so a hook that guards pending work outlives that work.
 */
#include "base/latr.h"

#include "core/mm_record.h"
#include "core/part.h"

DEFINE_MUTEX(latr_control_lock);
LIST_HEAD(latr_parts);
struct latr_feature *const *latr_features;
unsigned long latr_opt_in_features;

static struct latr_part *const core = &latr_core_part;

#define for_each_feature(feature) \
	for (struct latr_feature *const *__next = latr_features; ((feature) = *__next); __next++)

static unsigned int count_needs(const struct latr_part *part)
{
	unsigned int nr = 0;

	while (part->needs && part->needs[nr])
		nr++;
	return nr;
}

static void put_part(struct latr_part *part);

static void put_needs(struct latr_part *part, unsigned int nr)
{
	while (nr--)
		put_part(part->needs[nr]);
}

static void detach(struct latr_part *part)
{
	latr_hooks_detach(&part->hooks);
	if (part->detached)
		part->detached();
}

static void put_part(struct latr_part *part)
{
	latr_assert(part->users);
	if (part->users == 1) {
		if (part->stop)
			part->stop();
		detach(part);
		put_needs(part, count_needs(part));
	}
	WRITE_ONCE(part->users, part->users - 1);
}

static bool relies_on(const struct latr_part *part, const struct latr_part *other)
{
	unsigned int i;

	for (i = 0; i < count_needs(part); i++)
		if (relies_on(part->needs[i], other))
			return true;
	return part == other || other == core;
}

/* A hook that does not work is as good as missing. Later requests leave its features out. */
static void give_up_on(const struct latr_part *part)
{
	struct latr_feature *feature;

	for_each_feature(feature)
		if (!feature->refusal[0] && relies_on(&feature->part, part))
			strscpy(feature->refusal, latr_error, sizeof(feature->refusal));
}

static int start_part(struct latr_part *part)
{
	int error = latr_hooks_attach(&part->hooks);

	if (!error && part->start)
		error = part->start();
	if (!error) {
		lockdep_assert_held(&latr_control_lock);
		error = latr_selftest(part);
		if (error == -EOPNOTSUPP)
			give_up_on(part);
		if (error && part->stop)
			part->stop();
	}
	if (error)
		detach(part);
	return error;
}

static int get_part(struct latr_part *part)
{
	unsigned int got = 0;
	int error = 0;

	if (!part->users) {
		while (got < count_needs(part) && !(error = get_part(part->needs[got])))
			got++;
		error = error ?: start_part(part);
	}
	if (error)
		put_needs(part, got);
	else
		WRITE_ONCE(part->users, part->users + 1);
	return error;
}

static int start_feature(struct latr_feature *feature)
{
	int error = get_part(core);

	if (error)
		return error;
	error = get_part(&feature->part);
	if (error)
		put_part(core);
	else
		WRITE_ONCE(feature->on, true);
	return error;
}

static void stop_feature(struct latr_feature *feature)
{
	WRITE_ONCE(feature->on, false);
	put_part(&feature->part);
	put_part(core);
}

bool latr_enabled(void)
{
	return READ_ONCE(core->users);
}

unsigned long latr_feature_bit(const struct latr_feature *feature)
{
	unsigned int i = 0;

	while (latr_features[i] != feature)
		i++;
	return BIT(i);
}

unsigned long latr_running_features(void)
{
	struct latr_feature *feature;
	unsigned long running = 0;

	for_each_feature(feature)
		if (feature->on)
			running |= latr_feature_bit(feature);
	return running;
}

/* Run exactly the features whose bits are set in @wanted, or change nothing. */
int latr_run_features(unsigned long wanted)
{
	unsigned long before = latr_running_features();
	struct latr_feature *feature;
	int escort_error, error = 0;

	lockdep_assert_held(&latr_control_lock);
	if (wanted == before)
		return 0;
	/* Stopping cannot fail. With a hook attached, only a dead ftrace refuses the escort. */
	escort_error = latr_escort_begin();
	for_each_feature(feature)
		if (!error && (wanted & ~before & latr_feature_bit(feature)))
			error = escort_error ?: start_feature(feature);
	if (error)
		wanted = before;

	for_each_feature(feature)
		if (feature->on && !(wanted & latr_feature_bit(feature)))
			stop_feature(feature);
	latr_escort_end();
	return error;
}

static int add_part(struct latr_part *part)
{
	unsigned int i;
	int error = 0;

	if (part->node.next)
		return 0;
	for (i = 0; i < count_needs(part) && !error; i++)
		error = add_part(part->needs[i]);
	if (!error && part->init)
		error = part->init();
	if (error)
		return error;

	list_add_tail(&part->node, &latr_parts);
	return part->share ? latr_share_register(part->share) : 0;
}

/* Learn of every part, and call its @init. latr_parts_exit() must follow, even after an error. */
int latr_parts_init(struct latr_feature *const *features)
{
	struct latr_feature *feature;
	int error;

	latr_features = features;
	error = add_part(core);
	for_each_feature(feature) {
		latr_opt_in_features |= feature->opt_in ? latr_feature_bit(feature) : 0;
		error = error ?: add_part(&feature->part);
	}
	return error;
}

void latr_parts_exit(void)
{
	struct latr_part *part;

	list_for_each_entry_reverse(part, &latr_parts, node) {
		latr_assert(!part->users);
		if (part->exit)
			part->exit();
		latr_hooks_forget(&part->hooks);
	}
}

int latr_parts_want_symbols(void)
{
	struct latr_part *part;
	int error = 0;

	latr_for_each_part(part)
		error = error ?: latr_hooks_want(&part->hooks);
	return error;
}

/* Bind the symbols of @part and of all that it needs, unless one of them cannot work here. */
static int bind_part(struct latr_part *part)
{
	const char *bypass = part->bypass ? part->bypass() : NULL;
	unsigned int i;
	int error = 0;

	if (bypass)
		return latr_fail(-EOPNOTSUPP, "%s", bypass);
	for (i = 0; i < count_needs(part) && !error; i++)
		error = bind_part(part->needs[i]);
	return error ?: latr_hooks_bind(&part->hooks);
}

int latr_parts_bind_core(void)
{
	return bind_part(core);
}

/* Give each feature that cannot work its reason. After an @error, that is latr_error for all. */
void latr_parts_check_support(int error)
{
	struct latr_feature *feature;

	for_each_feature(feature)
		if (error || bind_part(&feature->part))
			strscpy(feature->refusal, latr_error, sizeof(feature->refusal));
}
