/* SPDX-License-Identifier: GPL-2.0 */
/*
 * How the rest of latr hears of what the kernel does.
 *
 * An event is something that the kernel is about to do, such as mapping a range. A hook on one or
 * more of the kernel's functions raises it, and describes the call in a structure that is the same
 * on every kernel. events.h lists the events. A subscriber has one or two functions for an event,
 * depending on the event's kind:
 *
 *  - An OBSERVED event goes to an observer, which must not sleep.
 *  - A PRECEDED event goes to a filter, which must not sleep either. If that returns true, a handler
 *    runs next, and may sleep where the kernel's function could. The kernel then goes on with the call.
 *  - A WRAPPED event is the same, but its handler takes the place of the kernel's function. It has
 *    the kernel do its work with latr_proceed(), or does without.
 *
 * A filter may do work of its own, and one that always returns false needs no handler.
 *
 * An event can have several subscribers, up to the number of slots that its table gives it. They
 * are asked in the order of their parts. When one has a handler running, the later ones are asked
 * from its latr_proceed(). So only the handler of an event with one slot may proceed twice.
 *
 * Switching latr off waits for every handler. But where events.h says that a call "lingers", the
 * kernel can sleep in it for as long as a disk or a userfaultfd likes, and only rmmod waits for
 * that. Such a handler must use nothing after latr_proceed() that switching off frees.
 */
#ifndef LATR_HOOKS_H
#define LATR_HOOKS_H

#include <linux/ftrace.h>

#include "compat/symbols.h"
#include "hooks/events.h"

#ifndef CONFIG_DYNAMIC_FTRACE_WITH_ARGS
#error "latr needs CONFIG_DYNAMIC_FTRACE_WITH_ARGS"
#endif

/**
 * struct latr_subscriber - one entry of a table, which ends with an empty one
 * @event: what it wants to hear of
 * @filter: or the observer
 * @handler: NULL if there is none
 * @last: whether it is asked after every other subscriber, whatever the order of the parts
 * @slot: its place among the event's subscribers
 */
struct latr_subscriber {
	struct latr_event *event;
	void *filter, *handler;
	bool last;
	unsigned int slot;
};

#define LATR_TYPED(function, type)	_Generic(function, type * : function, void * : NULL)

#define LATR_OBSERVE(event, observer) \
	{ &latr_event_##event, LATR_TYPED(observer, latr_observer_##event) }

/* A @filter of NULL picks every call. */
#define LATR_HANDLE(event, filter, handler, ...) { \
	&latr_event_##event, LATR_TYPED(filter, latr_filter_##event), \
	LATR_TYPED(handler, latr_handler_##event), __VA_ARGS__ \
}

/* @call must be the very pointer that the handler was given. */
#define latr_proceed(event, call)	latr_proceed_##event(call)

/**
 * struct latr_hooks - what one part needs of the kernel
 * @subscribers: its tables of subscribers, ending with NULL. May be NULL itself
 * @imports: likewise, its tables of the symbols that it calls or reads
 * @shared: private to this folder
 */
struct latr_hooks {
	struct latr_subscriber *const *subscribers;
	struct latr_symbol *const *const *imports;
	struct ftrace_ops shared;
};

/* At load: tell of each set, look for the symbols of all, and then bind those that are needed. */
int latr_hooks_want(struct latr_hooks *hooks);
int latr_hooks_find(void);
int latr_hooks_bind(struct latr_hooks *hooks);
int latr_hooks_show(char *page);

/* Sets may be attached and detached only between the first two of these. */
int latr_escort_begin(void);
void latr_escort_end(void);
int latr_hooks_attach(struct latr_hooks *hooks);
void latr_hooks_detach(struct latr_hooks *hooks);

void latr_hooks_wait(void);
void latr_hooks_exit(void);
void latr_hooks_forget(struct latr_hooks *hooks);

/* For a self-test: whether @call, an expression, enters a function that raises @event. */
#define latr_raises(event, call) ({ \
	latr_event_watch(&latr_event_##event); \
	(void)(call); \
	latr_event_was_seen(&latr_event_##event); \
})

void latr_event_watch(struct latr_event *event);
bool latr_event_was_seen(struct latr_event *event);

/**
 * struct latr_errand - work for the end of a system call, when its task holds no lock
 * @run: may sleep. It lingers, so it must use nothing that switching off frees
 * @work: private to this folder
 * @pending: likewise
 */
struct latr_errand {
	void (*run)(struct latr_errand *errand);
	struct callback_head work;
	unsigned long pending;
};

void latr_errand_give(struct latr_errand *errand);

/* The scheduler has a tracepoint for a switch. It runs with interrupts off, before @next's mm is loaded. */
typedef void latr_switch_probe(void *data, bool preempt, struct task_struct *prev,
			       struct task_struct *next, unsigned int prev_state);

int latr_switches_watch(latr_switch_probe *probe);
void latr_switches_unwatch(latr_switch_probe *probe);

#endif /* LATR_HOOKS_H */
