// SPDX-License-Identifier: GPL-2.0
/* Usage: scenario NAME [ARGUMENT...] */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "scenario.h"

char **arguments;
void *(*allocate)(size_t size) = malloc;

struct pile *pile_up(long bytes, size_t block_size)
{
	struct pile *top = NULL;

	for (; bytes > 0; bytes -= block_size) {
		struct pile *block = allocate(block_size);

		CHECK(block);
		for (size_t at = PAGE; at < block_size; at += PAGE)
			((char *)block)[at] = 1;
		((char *)block)[block_size - 1] = 1;
		*block = (struct pile){ top, block_size };
		top = block;
	}
	return top;
}

void pile_free(struct pile *pile)
{
	while (pile) {
		struct pile *below = pile->below;

		for (size_t at = PAGE; at < pile->size; at += PAGE)
			CHECK(((char *)pile)[at] == 1);
		free(pile);
		pile = below;
	}
}

double cycle(long bytes, size_t block_size, int rounds)
{
	struct rusage before, after;

	getrusage(RUSAGE_THREAD, &before);
	while (rounds--)
		pile_free(pile_up(bytes, block_size));
	getrusage(RUSAGE_THREAD, &after);
	return (double)(after.ru_minflt - before.ru_minflt) * PAGE / bytes;
}

pthread_t start(void *(*function)(void *), void *argument)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, function, argument));
	return thread;
}

void *finish(pthread_t thread)
{
	void *result;

	CHECK(!pthread_join(thread, &result));
	return result;
}

void *stay(void *unused)
{
	for (;;)
		pause();
	return unused;
}

long status(const char *field)
{
	int file = open("/proc/self/status", O_RDONLY);
	char text[8192] = "", *line;

	CHECK(file >= 0 && read(file, text, sizeof(text) - 1) > 0);
	close(file);
	line = strstr(text, field);
	CHECK(line);
	return atol(line + strlen(field));
}

long rss_mib(void)
{
	return status("RssAnon:") / 1024;
}

int main(int argc, char **argv)
{
	const struct scenario *lists[] = {
		memory_scenarios, peak_scenarios, process_scenarios, family_scenarios, NULL
	};

	CHECK(argc > 1);
	arguments = argv + 2;
	/* The scenarios count small pages, whatever this machine's setting. */
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
	for (const struct scenario **list = lists; *list; list++) {
		for (const struct scenario *scenario = *list; scenario->name; scenario++) {
			if (!strcmp(scenario->name, argv[1])) {
				scenario->run();
				return 0;
			}
		}
	}
	errx(2, "no scenario %s", argv[1]);
}
