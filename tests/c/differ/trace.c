// SPDX-License-Identifier: GPL-2.0
/* Take notes, keep stock's in a file for each seed, and compare a run's with those. */
#include <fcntl.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "differ.h"

/* Add to the words for the present step. */
void describe(const char *format, ...)
{
	char *text = run->descriptions[run->step];
	size_t used = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + used, sizeof(run->descriptions[0]) - used, format, arguments);
	va_end(arguments);
}

void note(struct note note)
{
	if (run->trace.nr_notes == MOST_NOTES)
		errx(2, "seed %ld has too many notes; raise MOST_NOTES", plan.seed);
	note.step = run->step;
	run->trace.notes[run->trace.nr_notes++] = note;
}

/* Note how a system call ended, and return whether it succeeded. */
bool note_result(long result)
{
	note((struct note){ "errno", .value = result == -1 ? errno : 0 });
	spend(0);
	return result != -1;
}

/* Count @page in @note, unless its @value is 0. */
void tally(struct note *note, long page, long value)
{
	if (!value)
		return;
	note->value++;
	note->pattern = (note->pattern * 31 + page + 1) * 0x01000193 + (value ^ value >> 32);
}

static int open_trace(int flags)
{
	char path[64];

	snprintf(path, sizeof(path), "/tmp/differ-%ld", plan.seed);
	return open(path, flags, 0600);
}

bool load_trace(struct trace *trace)
{
	int file = open_trace(O_RDONLY);

	if (file < 0)
		return false;
	must(read(file, trace, sizeof(*trace)), "read");
	close(file);
	return true;
}

void save_trace(const struct trace *trace)
{
	int file = must(open_trace(O_WRONLY | O_CREAT), "open");

	must(write(file, trace, offsetof(struct trace, notes[trace->nr_notes])), "write");
	close(file);
}

static void print_value(const struct note *note)
{
	printf("%ld", note->value);
	if (note->pattern)
		printf(" (hash %08x)", note->pattern);
}

static bool agree(const struct note *stock, const struct note *ours)
{
	if (stock->allowance)
		return ours->value <= stock->value + stock->allowance;
	return ours->value == stock->value && ours->pattern == stock->pattern;
}

static void print_difference(const struct note *stock, const struct note *ours)
{
	printf("%ld\t%s\t%d\t%s\t", plan.seed, ours->name, ours->step, run->descriptions[ours->step]);
	print_value(stock);
	putchar('\t');
	print_value(ours);
	putchar('\n');
}

/* How many notes of this run and of @stock are about the same things. */
static int notes_in_step(const struct trace *stock)
{
	const struct note *ours = run->trace.notes;
	int i = 0;

	while (i < stock->nr_notes && i < run->trace.nr_notes &&
	       stock->notes[i].step == ours[i].step && !strcmp(stock->notes[i].name, ours[i].name))
		i++;
	return i;
}

/* Print the first difference under each name. The later ones mostly follow from it. */
void print_differences(const struct trace *stock)
{
	const char *printed[32];
	int nr_printed = 0;

	for (int i = 0, end = notes_in_step(stock); i < end; i++) {
		const struct note *ours = &run->trace.notes[i];
		bool first = !agree(&stock->notes[i], ours);

		for (int j = 0; first && j < nr_printed; j++)
			first = strcmp(printed[j], ours->name);
		if (first) {
			printed[nr_printed++] = ours->name;
			print_difference(&stock->notes[i], ours);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(stock->ending); i++)
		if (!agree(&stock->ending[i], &run->trace.ending[i]))
			print_difference(&stock->ending[i], &run->trace.ending[i]);
}

/* What has an allowance varies with the addresses. It counts from the most that stock has shown. */
void raise_bounds(struct trace *stock)
{
	for (int i = 0, end = notes_in_step(stock); i < end; i++)
		if (stock->notes[i].allowance && stock->notes[i].value < run->trace.notes[i].value)
			stock->notes[i].value = run->trace.notes[i].value;
}

static void print_note(const struct note *note)
{
	printf("; %s ", note->name);
	print_value(note);
}

void print_trace(void)
{
	static const char *const memories[] = { "roomy", "tight", "swapping" };
	const struct note *note = run->trace.notes, *end = note + run->trace.nr_notes;

	printf("seed %ld: %s", plan.seed, memories[plan.memory]);
	for (int step = 0; step <= run->step; step++) {
		if (plan.memory != ROOMY && step % plan.scene == 0)
			for (int i = 0; i < CGROUPS; i++)
				printf("%slimit %ld KiB", i ? ", " : "\n     ",
				       run->trace.limits[step / plan.scene][i] / 1024);
		printf("\n%4d %s", step, run->descriptions[step]);
		for (; note < end && note->step == step; note++)
			if (note->value || strcmp(note->name, "errno"))
				print_note(note);
	}
	for (size_t i = 0; i < ARRAY_SIZE(run->trace.ending); i++)
		print_note(&run->trace.ending[i]);
	putchar('\n');
}
