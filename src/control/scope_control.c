// SPDX-License-Identifier: GPL-2.0
/*
 * Turn the operator's scope and those of the leases into running features.
 *
 * Only an opt-in feature asks who wanted it; any other is on for all scopes
 * alike. So while the operator has latr on, a lease adds only opt-in features:
 * it must not hand the operator's processes one that the operator left off.
 */
#include "base/latr.h"

#include <linux/rculist.h>

#include "control/scope_control.h"
#include "core/state_ring.h"

struct latr_claim latr_operator_claim;

static unsigned long opt_in_features(void)
{
	unsigned long features = 0;
	unsigned int i;

	for (i = 0; latr_features[i]; i++)
		if (latr_features[i]->opt_in)
			features |= BIT(i);
	return features;
}

static unsigned long features_of(struct latr_claim *claim)
{
	const struct latr_scope *scope = latr_claim_scope(claim);

	return scope && latr_scope_includes_any(scope) ? scope->features & ~claim->vetoed : 0;
}

static unsigned long wanted_features(void)
{
	unsigned long chosen = features_of(&latr_operator_claim), claimed = 0;
	struct latr_claim *claim;

	list_for_each_entry(claim, &latr_claims, node) {
		const struct latr_scope *scope = latr_claim_scope(claim);

		if (scope && scope->exclude_system)
			return 0;
		claimed |= features_of(claim);
	}
	return chosen ? chosen | (claimed & opt_in_features()) : claimed;
}

/* Takes over @scope, which may be an error pointer. */
static int replace(struct latr_claim *claim, struct latr_scope *scope)
{
	struct latr_scope *old;
	int error;

	if (IS_ERR(scope))
		return PTR_ERR(scope);
	/*
	 * The scope comes first, so that no feature starts for a process outside it.
	 * The operator can drop features too, and they must not see the new scope.
	 */
	latr_scope_pause(claim == &latr_operator_claim);
	old = latr_claim_swap(claim, scope);
	error = latr_run_features(wanted_features());
	latr_scope_free(error ? latr_claim_swap(claim, old) : old);
	latr_scope_pause(false);

	/* A process that has just left the scope should have nothing pending. */
	if (latr_enabled()) {
		latr_rings_drain(cpu_possible_mask);
		latr_features_shed(true);
	}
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

int latr_claim_write(struct latr_claim *claim, const char *text)
{
	return replace(claim, latr_scope_parse(text));
}

void latr_claim_add(struct latr_claim *claim)
{
	list_add_tail_rcu(&claim->node, &latr_claims);
}

/* Cannot be refused. If that lets a feature start and it fails, the log says why. */
void latr_claim_remove(struct latr_claim *claim)
{
	struct latr_scope *old = latr_claim_swap(claim, NULL);

	list_del_rcu(&claim->node);
	if (old)
		latr_run_features(wanted_features());
	latr_scope_free(old);
}

unsigned int latr_count_leases(void)
{
	struct latr_claim *claim;
	unsigned int count = 0;

	list_for_each_entry(claim, &latr_claims, node)
		count += claim != &latr_operator_claim && latr_claim_scope(claim);
	return count;
}

/* Off means the stock kernel, so it ends the leases too. */
static void disable_all(void)
{
	struct latr_claim *claim;

	/* Features go first: no exclusion may end while they still run. */
	latr_run_features(0);
	list_for_each_entry(claim, &latr_claims, node) {
		claim->revoked = claim != &latr_operator_claim;
		latr_scope_free(latr_claim_swap(claim, NULL));
	}
}

static int switch_on(const char *feature, bool widen)
{
	struct latr_scope *scope = latr_scope_copy(latr_claim_scope(&latr_operator_claim));
	int error = PTR_ERR_OR_ZERO(scope);

	if (error)
		return error;
	error = latr_scope_add_feature(scope, feature);
	if (error) {
		latr_scope_free(scope);
		return error;
	}
	scope->include_system |= widen || !latr_scope_includes_any(scope);
	return replace(&latr_operator_claim, scope);
}

/* Stopping is all that happens here, so unlike replace() it cannot fail half way. */
static int switch_off(unsigned long feature)
{
	struct latr_scope *scope = latr_scope_copy(latr_claim_scope(&latr_operator_claim));
	struct latr_claim *claim;

	if (IS_ERR(scope))
		return PTR_ERR(scope);
	scope->features &= ~feature;
	list_for_each_entry(claim, &latr_claims, node)
		if (claim != &latr_operator_claim)
			WRITE_ONCE(claim->vetoed, claim->vetoed | feature);
	latr_scope_free(latr_claim_swap(&latr_operator_claim, scope));
	return latr_run_features(wanted_features() & latr_running_features());
}

/* On means the whole system but its exclusions, and adds the default features. */
int latr_set_enabled(bool on)
{
	if (on)
		return switch_on("default", true);
	disable_all();
	return 0;
}

int latr_set_feature(struct latr_feature *feature, bool on)
{
	return on ? switch_on(feature->name, false) : switch_off(latr_feature_bit(feature));
}
