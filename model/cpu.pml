/* SPDX-License-Identifier: GPL-2.0 */
/* What a CPU does with interrupts off: sweep, switch, go offline and come back. */

hidden byte lacking;

/* @log_intact is false if the log has lost an entry. */
inline catch_up(c, log_intact)
{
	lacking = 0;
	for (i : cpu[c].generation + 1 .. tlb_gen) {
		if
		:: !logged(i) -> when(guard(WHOLE_LOG), lacking = EVERYTHING)
		:: else -> when(i == tlb_gen || guard(PRECISE), lacking = lacking | logged(i))
		fi
	}
	if
	:: cpu[c].mode == RUNNING && cpu[c].generation < tlb_gen &&
	   log_intact && lacking != EVERYTHING ->
		step(flush_precisely);
		invalidate(c, lacking);
		cpu[c].generation = tlb_gen
	:: else ->
		step(flush);
		flush_tlb_func(c, EVERYTHING, tlb_gen)
	fi
}

#define self		_pid
#define me		cpu[self]
#define may_switch	(!quiet && !me.preempt_off && \
			 (with(SWITCHES) || self == 2 && with(SWITCHES_ON_ONE)))
#define sweep_wanted	(sweep_hooks && me.sweep_due)

inline clear_flag()
{
	step(clear_flag);
	me.sweep_due = 0
}

inline take_inbox()
{
	step(take_inbox);
	sweeping = me.inbox;
	me.inbox = 0
}

inline begin_sweep()
{
	me.irqs_off = 1;
	if
	:: guard(CLEAR_FLAG_FIRST) -> clear_flag()
	:: else -> take_inbox()
	fi
}

inline snapshot()
{
	step(snapshot);
	seen0 = (sweeping & 1 -> ring[0].head : 0);
	seen1 = (sweeping & 2 -> ring[1].head : 0)
}

inline acknowledge()
{
	step(acknowledge);
	when(sweeping & 1, ring[0].peers[self].acked = seen0);
	when(sweeping & 2, ring[1].peers[self].acked = seen1)
}

inline finish_sweep()
{
	d_step {
		if
		:: guard(CLEAR_FLAG_FIRST) -> take_inbox()
		:: else -> clear_flag()
		fi
	};
	d_step { snapshot(); when(!guard(ACKNOWLEDGE_LAST), acknowledge()) };
	if
	:: d_step { when(guard(PROOF), catch_up(self, true)) }
	:: d_step { when(guard(PROOF), catch_up(self, false)) }
	fi;
	d_step {
		when(!guard(SNAPSHOT_FIRST), snapshot());
		acknowledge();
		when(asker, ring[asker - 1].interrupted = ring[asker - 1].interrupted & ~BIT(self));
		rule(OWN_UNMAP, !(me.tlb & own));
		me.irqs_off = 0;
		sweeping = 0; seen0 = 0; seen1 = 0; asker = 0; own = 0
	}
}

#define may_enter	(may_switch && (me.mode == LAZY || me.mode == AWAY))

inline announce()
{
	step(announce);
	me.irqs_off = with(SLOW_SWITCH);
	me.switching = with(SLOW_SWITCH) && me.mode == AWAY;
	me.mode = (me.mode == LAZY -> WAKING : LOADING)
}

inline load()
{
	if
	:: me.generation != tlb_gen -> step(load_flushing); invalidate(self, EVERYTHING)
	:: else -> step(load_keeping); me.tlb = me.tlb | mapped
	fi;
	me.generation = tlb_gen;
	me.mode = RUNNING
}

#define take_ipi(r) d_step { \
	ring[r].interrupted & BIT(self) -> step(ipi); asker = r + 1; begin_sweep() \
}

active [CPUS] proctype processor()
{
	unsigned sweeping : 2;
	unsigned seen0 : 2;
	unsigned seen1 : 2;
	unsigned asker : 2;	/* 1 + the ring whose IPI this is */
	unsigned own : 2;	/* what the incoming thread has unmapped */

	do
	:: if
	   /* A tick comes at any time, so it stands for the sweep before any switch too. */
	   :: d_step {
		sweep_wanted && online(self) && !quiet && guard(TICK) -> step(tick); begin_sweep()
	      }
	   :: take_ipi(0)
	   :: take_ipi(1)
	   /* The thread that called munmap() moves here, and the kernel flushes nothing. */
	   :: d_step {
		with(MOVE) && me.mode == RUNNING && returned && sweep_wanted && guard(SWITCH) ->
		step(switch_thread);
		own = returned;
		begin_sweep()
	      }
	   fi;
	   finish_sweep()
	:: d_step {
		with(MOVE) && me.mode == RUNNING && !(sweep_wanted && guard(SWITCH)) &&
		me.tlb & returned -> rule(OWN_UNMAP, false)
	   }
	:: d_step { may_switch && me.mode == RUNNING -> step(enter_lazy); me.mode = LAZY }
	:: d_step { may_switch && loaded(self) -> step(switch_away); leave_mm(self) }
	:: d_step { may_enter && !with(SLOW_SWITCH) -> announce(); load() }
	:: d_step { may_enter && with(SLOW_SWITCH) -> announce() };
	   d_step { load() };
	   d_step { me.switching = 0; me.irqs_off = 0 }
	od
}

/* A dying CPU first runs the IPIs that were sent to it. */
#define take_down(c) d_step { \
	!quiet && interruptible(c) && !cpu[c].preempt_off && \
	!((ring[0].interrupted | ring[1].interrupted) & BIT(c)) -> \
	step(offline); \
	victim = c; \
	cpu[c].mode = OFFLINE; \
	cpu[c].generation = 0; \
	fold(c); \
	hotplugging = hotplug_hook \
}

proctype hotplug()
{
	unsigned victim : 2;

	do
	:: if
	   :: take_down(0)
	   :: take_down(1)
	   :: take_down(2)
	   fi;
	   if
	   :: d_step { hotplugging -> step(dead) };
	      drain_all();
	      hotplugging = 0
	   :: !hotplugging
	   fi;
	   d_step { !quiet -> step(online); cpu[victim].mode = AWAY; victim = 0 }
	od
}
