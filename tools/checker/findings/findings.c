// SPDX-License-Identifier: GPL-2.0
/* Turn events into findings and progress, or in a guest, pass them on as well. */
#include <stddef.h>

#include "findings/findings.h"

struct findings findings;
static int relay = -1;

void begin_findings(const struct request *request)
{
	const struct test **tests = choose_checks(request);

	findings.asked = request->asked;
	findings.named = request->named;
	while (tests[findings.nr_checks])
		findings.nr_checks++;
	findings.checks = must(calloc(findings.nr_checks, sizeof(*findings.checks)));
	for (unsigned int i = 0; i < findings.nr_checks; i++)
		findings.checks[i].test = tests[i];
	free(tests);
}

/* Whether the checks run with this feature on. */
bool was_on(const char *feature)
{
	return findings.asked & ~findings.unsupported & feature_bit(feature);
}

/* Whoever reads @file shows the progress from now on. */
void relay_events(int file)
{
	relay = file;
	hide_progress();
}

static void end_check(struct check *check, enum standing standing, const char *reason)
{
	static const char *const words[NR_STANDINGS] = {
		[WAS_SKIPPED] = "skipped", [UNPROVEN] = "unproven", [HELD] = "passed", [FAILED] = "FAILED",
	};

	findings.running = NULL;
	check->passed_runs += standing == HELD;
	if (standing <= check->standing)
		return;
	check->standing = standing;
	check->reason = standing == HELD ? NULL : text_of("%s", reason);
	show_result(words[standing], check->test->name);
}

/* A guest with a faulty module may send anything, so no index is trusted. */
void take_event(const struct event *event)
{
	const double *numbers = event->numbers;
	unsigned int index = event->index;

	if (event->kind == FACT_KNOWN && index < NR_FACTS) {
		findings.facts[index] = text_of("%s", event->text);
	} else if (event->kind == CPUS_CHOSEN) {
		findings.cpus[BODY_CPU] = numbers[0];
		findings.cpus[PEER_CPU] = numbers[1];
	} else if (event->kind == FEATURE_UNSUPPORTED && index < NR_FEATURES) {
		findings.unsupported |= FEATURE_BIT(index);
		findings.features[index].refusal = text_of("%s", event->text);
	} else if (event->kind == FEATURE_COUNTED && index < NR_FEATURES) {
		findings.features[index].lazy_count = numbers[0];
	} else if (event->kind == CHECK_BEGUN && index < findings.nr_checks) {
		findings.running = &findings.checks[index];
		show_check(numbers[0], numbers[1], findings.running->test->name);
	} else if (event->kind == CHECK_ENDED && index < findings.nr_checks) {
		end_check(&findings.checks[index],
			  numbers[0] >= 0 && numbers[0] < NR_STANDINGS ? numbers[0] : FAILED, event->text);
	} else if (event->kind == STALE_PROBED) {
		findings.stale_reads = numbers[0];
		findings.all_reads = numbers[1];
	} else if (event->kind == LOOP_TIMED && index < NR_LOOPS) {
		findings.loops[index].timed = true;
		findings.loops[index].nanoseconds = numbers[0];
		findings.loops[index].ipis = numbers[1];
	} else if (event->kind == RUN_FAILED && !findings.failure) {
		findings.failure = text_of("%s", event->text);
	} else if (event->kind == RUN_CUT_SHORT && !findings.cut_short) {
		findings.cut_short = text_of("%s", event->text);
	}
}

void tell(enum event_kind kind, unsigned int index, double first, double second, const char *text)
{
	struct event event = { .kind = kind, .index = index, .numbers = { first, second } };
	ssize_t size;

	event.length = strnlen(text, sizeof(event.text) - 1);
	memcpy(event.text, text, event.length);
	size = offsetof(struct event, text) + event.length;
	if (relay >= 0 && write(relay, &event, size) != size)
		die(EXIT_FAILED, "cannot report to the host: %s", strerror(errno));
	take_event(&event);
}

/* The check that is running, if any, takes the blame. */
void tell_failure(const char *text)
{
	if (findings.running)
		tell(CHECK_ENDED, findings.running - findings.checks, FAILED, 0, text);
	else
		tell(RUN_FAILED, 0, 0, 0, text);
}
