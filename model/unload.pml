/* SPDX-License-Identifier: GPL-2.0 */
/* latr_main.c and hooks/engine.c: the order of rmmod. It may begin at any time. */

#define no_sweeps	(!cpu[0].irqs_off && !cpu[1].irqs_off && !cpu[2].irqs_off)
#define no_workers	(!ring[0].working && !ring[1].working)

proctype unload()
{
	d_step { step(stop_marking); marking = 0 };
	/* A mark cannot appear after the grace period, so the two waits are one. */
	d_step {
		(!in_rcu || !guard(MARK_GRACE)) && (!marked || !guard(AWAIT_MARKS)) ->
		step(await_marks);
		when(!guard(BACKSTOPS_LAST), feature_hooks = 0)
	};
	if
	:: guard(FINAL_DRAIN) -> drain_all()
	:: !guard(FINAL_DRAIN)
	fi;
	atomic {
		!retained_lock && (!retained || !guard(FINAL_RELEASE)) ->
		step(stop_retaining);
		may_retain = 0
	};
	d_step {
		!hotplugging ->
		step(detach);
		feature_hooks = 0; hotplug_hook = 0; sweep_hooks = 0
	};
	d_step {
		(no_sweeps || !guard(AWAIT_SWEEPS)) && (!wrapper_calls || !guard(AWAIT_WRAPPERS)) ->
		step(await_hooks)
	};
	d_step {
		no_workers || !guard(CANCEL_DEADLINE) ->
		step(free_rings);
		when(guard(CANCEL_DEADLINE), ring[0].timer = 0; ring[1].timer = 0);
		unloaded = 1
	}
}
