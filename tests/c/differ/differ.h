/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The guest's half of the differential test. tests/support/differential.py is the other.
 *
 * A seed gives a plan: a list of steps, each of which is one call by one thread. The threads
 * belong to a few processes, and take strict turns. A run carries the plan out, and notes what
 * a program could see. The notes of one run are its trace, which is compared with stock's.
 *
 * The calls are those of a correct program, and no choice depends on an address or on time.
 */
#ifndef LATR_DIFFER_H
#define LATR_DIFFER_H

#include <errno.h>
#include <stdint.h>

#include "../program.h"

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PAGE 4096L
#define HUGE_PAGES 512L
#define READ_WRITE (PROT_READ | PROT_WRITE)
#define ANONYMOUS (MAP_PRIVATE | MAP_ANONYMOUS)

enum { MOST_PROCESSES = 3, CGROUPS = 3, FILES = 3, MOST_STEPS = 2000, MOST_NOTES = 8192 };

/* The steps, and a final survey by each process. */
#define MOST_TURNS (MOST_STEPS + MOST_PROCESSES)
/* Thread T of process P has the seat 2 * P + T, and stays on CPU T. */
#define SEATS (2 * MOST_PROCESSES)

/* plan.c */

struct step {
	void (*make)(void);
	int seat;
	/* Part of a long loop, which the limit on a run's work must not cut short. */
	bool unmetered;
	/* The call draws its arguments from this. */
	uint64_t random;
};

enum memory {
	/* No limit, so nothing is reclaimed unless the program asks. */
	ROOMY,
	/* No swap, and limits just above what stock cannot reclaim. */
	TIGHT,
	/* Swap, and limits below what stock would use. */
	SWAPPING,
};

struct plan {
	long seed;
	enum memory memory;
	/* The limits are set anew for each scene of so many steps. */
	int scene;
	int processes, threads[MOST_PROCESSES];
	/* It starts with the habit that the zeropage feature waits for. */
	bool warms_up[MOST_PROCESSES];
	bool small_huge_pages, builds_heap;
	struct step steps[MOST_STEPS];
};

extern struct plan plan;

void make_plan(long seed);
void draw_from(uint64_t random);
long below(long bound);
long between(long least, long most);
bool one_in(long odds);
long some_pages(void);

#define ONE_OF(...) ({ const long choices[] = { __VA_ARGS__ }; choices[below(ARRAY_SIZE(choices))]; })

/* trace.c */

struct note {
	char name[16];
	int step;
	/* If not 0, the value may be lower than stock's, or higher by this much. */
	int allowance;
	long value;
	/* For a value that counts pages: a hash of which they are. */
	uint32_t pattern;
};

enum { WAIT_STATUS, OOM_EVENTS, OOM_KILLS, ENDINGS };

struct trace {
	/* In bytes, by scene. */
	long limits[MOST_TURNS][CGROUPS];
	/* Each has the step at which it first was not 0. */
	struct note ending[ENDINGS];
	int nr_notes;
	struct note notes[MOST_NOTES];
};

void describe(const char *format, ...) __attribute__((format(printf, 1, 2)));
void note(struct note note);
bool note_result(long result);
void tally(struct note *note, long page, long value);
bool load_trace(struct trace *trace);
void save_trace(const struct trace *trace);
void print_differences(const struct trace *stock);
void raise_bounds(struct trace *stock);
void print_trace(void);

/* run.c */

/* What the processes of a run share. Only the thread whose turn it is writes to it. */
struct run {
	int step;
	long work;
	/* How many processes have been asked for their final survey. */
	int surveys;
	/* This run has no limits, and finds out what they should be. */
	bool sizing;
	long file_pages[FILES];
	char descriptions[MOST_TURNS][128];
	struct trace trace;
};

extern struct run *run;
/* Leave out what the opt-in dontneed feature is documented to change. */
extern bool allow_dontneed;

void prepare_runs(void);
void run_plan(bool sizing);
void spend(long pages);
void put(const char *path, const char *text);
long field_in(int file, const char *name);
long field_of(const char *path, const char *name);

/* turns.c */

void reset_turns(void);
void begin_turns(int first);
void await_turn(int seat);
void pass_turn(int from, int to);
void nap(void);
void drain_lru_batch(void);

/* cgroups.c */

void make_cgroups(void);
void join_cgroup(int cgroup);
void weigh_cgroups(void);
void choose_limits(void);
void loosen_limits(void);
void set_limits(void);
void count_ooms(void);
void kill_cgroups(void);
void remove_cgroups(void);
void change_cgroup(void);
void reclaim(void);

/* regions.c */

#define LARGEST_REGION (2 * HUGE_PAGES)

enum page_state {
	ORDINARY,
	/* Given up with MADV_FREE, and not written since. */
	FREED,
	/* Given up with MADV_DONTNEED, and not touched since. */
	PURGED,
	PURGED_AND_READ,
};

/* Mapped pages of this process that lie in one VMA. */
struct region {
	char *start;
	long pages;
	int protection;
	bool shared;
	/* Its place within a huge page is the same in every run, so it may have huge pages. */
	bool aligned;
	/* NO_FILE or an index, and the file's page at @start. */
	int file;
	long offset;
	unsigned char states[LARGEST_REGION];
};

#define NO_FILE (-1)
#define DISK_FILE (FILES - 1)

/* Part of a region. */
struct range {
	struct region *region;
	long first, pages;
	char *start;
	size_t bytes;
	unsigned char *states;
};

struct region *add_region(char *start, long pages, int protection);
void drop_region(struct region *region);
bool room_for_regions(void);
struct region *region_at(int index);
struct range range_of(struct region *region, long first, long pages);
bool pick_region(struct range *range, int protection);
bool pick_range(struct range *range, int protection);
struct region *isolate(const struct range *range);
void describe_range(const char *call, const struct range *range);
bool is_private_anonymous(const struct region *region);
bool presence_is_certain(const struct range *range, long page);

/* The calls. Each draws its arguments, and does nothing if it finds no pages to suit it. */

/* mappings.c */
char *map_aligned(long pages, long alignment, long phase, int protection);
void unmap(char *start, long pages);
void map_anonymous(void);
void map_buffer(void);
void map_table(void);
void remove_mapping(void);
void trim(void);
void map_huge(void);
void advise_size(void);
void collapse(void);
void protect(void);
void remap(void);
void replace(void);
void lock_for_a_moment(void);
void use_scratch(void);
void keep(void);

/* pages.c */
void read_pages(const struct range *range, long stride);
void write_pages(const struct range *range, long stride);
void warm_up(void);
void read_some(void);
void read_all(void);
void write_some(void);
void update_some(void);
void free_lazily(void);
void purge(void);
void page_out(void);
void make_cold(void);
void populate(void);

/* files.c */
void open_files(void);
void close_files(void);
void rewrite(void);
void truncate_file(void);
void punch_hole(void);
void seal(void);
void write_back(void);
void map_file(void);
void view_file(void);

/* sharing.c */
void fork_child(void);
void use_futex(void);
void splice_pages(void);
void move_to_node(void);
void move_by_userfaultfd(void);

/* looks.c */
void find_zero_page(void);
void note_lazy_free(void);
void look_at_pages(void);
void look_at_process(void);
void survey(void);

#endif /* LATR_DIFFER_H */
