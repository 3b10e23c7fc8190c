// SPDX-License-Identifier: GPL-2.0
/* top --stacks: the program's own call stack behind a shootdown, and the mapping that it was for. */
#include "top/top.h"

/* By top.bt's numbers. A file goes by its name. */
static const char *const kinds[] = { "anonymous memory", NULL, "the stack", "the heap" };

/* For other causes the tracer has only the mapping of some earlier call. */
static bool knows_mapping(enum cause cause)
{
	return 1 << cause & (1 << CAUSE_MUNMAP | 1 << CAUSE_MADVISE | 1 << CAUSE_MPROTECT | 1 << CAUSE_COW |
			     1 << CAUSE_MMAP | 1 << CAUSE_BRK | 1 << CAUSE_WRITEBACK);
}

/* From "ADDRESS FUNCTION+OFFSET (FILE)", where a function without a symbol is an address too. May be NULL. */
static char *name_frame(char *frame)
{
	char *file = strrchr(frame, '('), *function = frame + strspn(frame, " \t"), *offset;

	function = strchr(function, ' ');
	if (!function || !file || file <= ++function)
		return NULL;
	file[-1] = '\0';
	offset = strrchr(function, '+');
	if (*function != '0')
		return text_of("%.*s", offset ? (int)(offset - function) : (int)strlen(function), function);
	/* Code without frame pointers leads the unwinder to addresses that are in no file. */
	file = strrchr(file, '/');
	return file ? text_of("[%.*s]", (int)strcspn(file + 1, ")"), file + 1) : NULL;
}

/* @caller is that of the first frame, or only an address if it is not known. */
static char *list_frames(char *stack, const char *caller)
{
	char *frame, *last = NULL, *name;
	struct buffer frames;

	open_buffer(&frames);
	while ((frame = strsep(&stack, "\n"))) {
		name = name_frame(frame);
		if (name && (!last || strcmp(name, last)))
			fprintf(frames.file, "%s\n", name);
		if (name && !last && *caller && *caller != '0' && strcmp(caller, name)) {
			fprintf(frames.file, "%s\n", caller);
			free(name);
			name = text_of("%s", caller);
		}
		if (name) {
			free(last);
			last = name;
		}
	}
	free(last);
	return close_buffer(&frames);
}

/* Takes over the texts of @origin. */
static void add_origin(struct sender *sender, struct origin origin)
{
	for (struct origin *each = sender->origins; each < sender->origins + sender->nr_origins; each++) {
		if (each->cause == origin.cause && !strcmp(each->frames, origin.frames) &&
		    !strcmp(each->mapping ?: "", origin.mapping ?: "")) {
			each->count += origin.count;
			free(origin.mapping);
			free(origin.frames);
			return;
		}
	}
	sender->origins = must(reallocarray(sender->origins, sender->nr_origins + 1, sizeof(origin)));
	sender->origins[sender->nr_origins++] = origin;
}

/* top.bt describes @key. No name in the kernel's stack has a comma, and each stack starts with a newline. */
void add_stack(struct survey *survey, char *key, unsigned long long count)
{
	unsigned long long who, kind, name[5] = {};
	struct origin origin = { .count = count };
	char *rest, *kernel_stack, *caller;
	struct sender *sender;
	int length = 0;

	if (sscanf(key, "%llu,%llu,%llu,%llu,%llu,%llu,%n", &who, &kind, &name[0], &name[1], &name[2], &name[3],
		   &length) != 6 || !length || kind >= ARRAY_SIZE(kinds) || !strchr(key + length, ','))
		refuse_key(key);
	sender = busiest_with(survey, who >> HINT_BITS);
	if (!sender)
		return;
	rest = key + length;
	kernel_stack = strsep(&rest, ",");
	caller = strsep(&rest, "\n");
	if (strrchr(caller, ','))
		*strrchr(caller, ',') = '\0';

	origin.cause = find_cause(kernel_stack, who);
	origin.mapping = knows_mapping(origin.cause) ? text_of("%s", kinds[kind] ?: (char *)name) : NULL;
	origin.frames = list_frames(rest, caller);
	add_origin(sender, origin);
}

/* A semicolon divides the frames, so no name may have one. */
static void put_frame(FILE *file, const char *before, const char *name, size_t length)
{
	char *raw = must(strndup(name, length)), *safe = terminal_text(raw);

	for (char *at = safe; (at = strchr(at, ';'));)
		*at = ':';
	fprintf(file, "%s%s", before, safe);
	free(safe);
	free(raw);
}

/* As flame graph tools read them: the process, its frames from the outermost, the cause, the mapping and the count. */
void fold_stacks(FILE *file, const struct survey *survey)
{
	for (const struct sender *sender = survey->senders; sender < survey->senders + survey->nr_senders; sender++) {
		for (const struct origin *each = sender->origins; each < sender->origins + sender->nr_origins; each++) {
			put_frame(file, "", sender->name, NAME_BYTES);
			for (size_t end = strlen(each->frames), start; end--; end = start) {
				for (start = end; start && each->frames[start - 1] != '\n';)
					start--;
				put_frame(file, ";", each->frames + start, end - start);
			}
			fprintf(file, ";%s_[k]", cause_word(each->cause));
			if (each->mapping)
				put_frame(file, ";", each->mapping, strlen(each->mapping));
			fprintf(file, " %llu\n", each->count);
		}
	}
}
