// SPDX-License-Identifier: GPL-2.0
/*
 * Change a holder's scope, and start or stop features to suit. A holder is the
 * operator or a lease; core/scope.h defines these terms.
 *
 * After each change, the features that run are those that the holders want. A
 * default feature serves every process in scope, whoever asked for it. An opt-in
 * feature serves only the processes of the holders that name it. So while the
 * operator has latr on, a lease can add only opt-in features: any other would
 * reach the operator's processes too, although the operator left it off.
 */
#include "base/latr.h"

#include <linux/rculist.h>

#include "control/control.h"
#include "core/drain.h"

static unsigned long features_of(struct latr_holder *holder)
{
	const struct latr_scope *scope = latr_holder_scope(holder);
	const struct latr_rule *rule;
	unsigned long features;

	if (!scope || !latr_scope_includes_any(scope))
		return 0;
	features = scope->features;
	latr_for_each_rule(rule, scope)
		features |= rule->features;
	return features & ~holder->vetoed;
}

static unsigned long wanted_features(void)
{
	unsigned long chosen = features_of(&latr_operator), by_anyone = 0;
	struct latr_holder *holder;

	list_for_each_entry(holder, &latr_holders, node) {
		const struct latr_scope *scope = latr_holder_scope(holder);

		if (scope && scope->exclude_system)
			return 0;
		by_anyone |= features_of(holder);
	}
	return chosen ? chosen | (by_anyone & latr_opt_in_features) : by_anyone;
}

/* Takes over @scope, which may be an error pointer. */
static int replace(struct latr_holder *holder, struct latr_scope *scope)
{
	struct latr_scope *old;
	int error;

	if (IS_ERR(scope))
		return PTR_ERR(scope);
	/*
	 * The scope comes first, so that no feature starts for a process outside it.
	 * The operator can drop features too, and they must not see the new scope.
	 */
	latr_scope_pause(holder == &latr_operator);
	old = latr_holder_swap(holder, scope);
	error = latr_run_features(wanted_features());
	latr_scope_free(error ? latr_holder_swap(holder, old) : old);
	latr_scope_pause(false);

	/* A process that has just left the scope should have nothing pending. */
	latr_drain_everybody();
	return error;
}

/* Refuse a write of @length bytes unless @text is all of it. What is lost could be an exclusion. */
int latr_check_write(const char *file, const char *text, size_t length)
{
	/* A longer write is cut to this length before it reaches us. */
	if (strlen(text) >= PAGE_SIZE)
		return latr_fail(-E2BIG, "%s takes text shorter than %lu bytes", file, PAGE_SIZE);
	if (strlen(text) + 1 < length)
		return latr_fail(-EINVAL, "%s takes text with no NUL byte in it", file);
	return 0;
}

/*
 * A self-test can show features to be unsupported only as they start. The request then deserves
 * another reading, since `default` no longer stands for them. @known counts those found so far.
 */
static bool found_more_unsupported(int error, unsigned int *known)
{
	unsigned int i, before = *known;

	for (i = 0, *known = 0; latr_features[i]; i++)
		*known += !!latr_features[i]->refusal[0];
	return error == -EOPNOTSUPP && *known > before;
}

int latr_holder_write(struct latr_holder *holder, const char *text)
{
	unsigned int unsupported = 0;
	int error;

	do
		error = replace(holder, latr_scope_parse(text));
	while (found_more_unsupported(error, &unsupported));
	return error;
}

void latr_holder_add(struct latr_holder *holder)
{
	list_add_tail_rcu(&holder->node, &latr_holders);
}

/* Cannot be refused. If that lets a feature start and it fails, the log says why. */
void latr_holder_remove(struct latr_holder *holder)
{
	struct latr_scope *old = latr_holder_swap(holder, NULL);

	list_del_rcu(&holder->node);
	if (old)
		latr_run_features(wanted_features());
	latr_scope_free(old);
}

unsigned int latr_count_leases(void)
{
	struct latr_holder *holder;
	unsigned int count = 0;

	list_for_each_entry(holder, &latr_holders, node)
		count += holder != &latr_operator && latr_holder_scope(holder);
	return count;
}

/* Off means the stock kernel, so it ends the leases too. */
static void disable_all(void)
{
	struct latr_holder *holder;

	/* Features go first: no exclusion may end while they still run. */
	latr_run_features(0);
	list_for_each_entry(holder, &latr_holders, node) {
		holder->revoked = holder != &latr_operator;
		latr_scope_free(latr_holder_swap(holder, NULL));
	}
}

static int switch_on(const char *feature, bool widen)
{
	struct latr_scope *scope = latr_scope_copy(latr_holder_scope(&latr_operator));
	int error = PTR_ERR_OR_ZERO(scope);

	if (error)
		return error;
	error = latr_add_feature(&scope->features, feature);
	if (error) {
		latr_scope_free(scope);
		return error;
	}
	scope->include_system |= widen || !latr_scope_includes_any(scope);
	return replace(&latr_operator, scope);
}

/* Stopping is all that happens here, so unlike replace() it cannot fail half way. */
static int switch_off(unsigned long feature)
{
	struct latr_scope *scope = latr_scope_copy(latr_holder_scope(&latr_operator));
	struct latr_holder *holder;
	struct latr_rule *rule;

	if (IS_ERR(scope))
		return PTR_ERR(scope);
	scope->features &= ~feature;
	latr_for_each_rule(rule, scope)
		rule->features &= ~feature;
	list_for_each_entry(holder, &latr_holders, node)
		if (holder != &latr_operator)
			WRITE_ONCE(holder->vetoed, holder->vetoed | feature);
	latr_scope_free(latr_holder_swap(&latr_operator, scope));
	return latr_run_features(wanted_features() & latr_running_features());
}

/* On means the whole system but its exclusions, and adds the default features. */
int latr_set_enabled(bool on)
{
	unsigned int unsupported = 0;
	int error;

	if (!on) {
		disable_all();
		return 0;
	}
	do
		error = switch_on("default", true);
	while (found_more_unsupported(error, &unsupported));
	return error;
}

int latr_set_feature(struct latr_feature *feature, bool on)
{
	return on ? switch_on(feature->name, false) : switch_off(latr_feature_bit(feature));
}
