// SPDX-License-Identifier: GPL-2.0
/*
 * Each CPU's TLB and paging-structure caches. In a test they have no size: an entry goes only when it must.
 *
 * An entry for a freed frame is no fault while its PCID is not in use, since the kernel may flush
 * that PCID when it returns to it. So each cache notes when it was last usable, and each entry is
 * held against that moment when it is dropped.
 */
#include "lab_cpu.h"

#include "qemu/lockable.h"

/* With PTI, Linux gives each address space two PCIDs, which differ in this bit. */
#define USER_PCID	0x800

/* The entries of one kind and PCID on one CPU. */
struct cache {
	GHashTable *entries;
	uint64_t usable_until;
	unsigned int pcid;
	enum kind kind;
	int cpu;
};

/* An entry, and its place among the pages of its CPU if those are limited. */
struct slot {
	struct entry entry;
	struct cache *cache;
	GList age;
};

unsigned int tlb_entries;
uint64_t counts[MOST_CPUS][NR_COUNTS];
static GQueue by_age[MOST_CPUS];

static __attribute__((constructor)) void read_size(void)
{
	tlb_entries = atoi(getenv("LAB_CPU_ENTRIES") ?: "0");
}

static void free_slot(void *entry)
{
	struct slot *slot = entry;

	if (slot->age.data)
		g_queue_unlink(&by_age[slot->cache->cpu], &slot->age);
	g_free(slot);
}

/* In the order of a lookup. */
static const int shifts[NR_KINDS][5] = { [PAGES] = { 12, 21, 30 }, [TABLES] = { 21, 30, 39, 48 } };

static struct cache *caches[MOST_CPUS][NR_KINDS][NR_PCIDS];
static GSList *all_caches;
/* INVLPGB and the audit reach into other CPUs. */
static GMutex lock;

#define LOCKED() \
	g_autoptr(GMutexLocker) held G_GNUC_UNUSED = g_mutex_locker_new(&lock)

static struct cache *cache_of(CPUX86State *env, enum kind kind, unsigned int pcid)
{
	int cpu = env_cpu(env)->cpu_index;
	struct cache **cache = &caches[cpu][kind][pcid];

	assert(cpu < MOST_CPUS);
	if (!*cache) {
		*cache = g_new(struct cache, 1);
		**cache = (struct cache){
			.entries = g_hash_table_new_full(g_int64_hash, g_int64_equal, free_slot, NULL),
			.pcid = pcid, .kind = kind, .cpu = cpu,
		};
		all_caches = g_slist_prepend(all_caches, *cache);
	}
	return *cache;
}

static uint64_t key_of(uint64_t address, int shift)
{
	return (address >> shift << shift) + shift;
}

static struct entry *look_up(struct cache *cache, uint64_t address, int shift)
{
	return g_hash_table_lookup(cache->entries, &(uint64_t){ key_of(address, shift) });
}

/* An entry stays after its report, and so can go on to do its harm. */
static void judge(struct cache *cache, struct entry *entry, uint64_t usable_until)
{
	if (report_if_dangling(cache->cpu, cache->pcid, cache->kind, entry, usable_until))
		entry->born = UINT64_MAX;
}

static void judge_one(void *entry, void *unused, void *cache)
{
	judge(cache, entry, ((struct cache *)cache)->usable_until);
}

/* The smallest page, or the lowest table, that is cached for @address under the current PCID. */
bool cache_find(CPUX86State *env, enum kind kind, uint64_t address, struct entry *found)
{
	LOCKED();
	struct cache *cache = cache_of(env, kind, current_pcid(env));

	for (const int *shift = shifts[kind]; *shift; shift++) {
		struct entry *entry = look_up(cache, address, *shift);

		if (entry) {
			judge(cache, entry, frees_so_far());
			*found = *entry;
			return true;
		}
	}
	return false;
}

/* First in, first out. */
static void make_way(CPUX86State *env, struct slot *new)
{
	GQueue *queue = &by_age[new->cache->cpu];
	struct slot *oldest = g_queue_peek_head(queue);

	if (queue->length >= tlb_entries) {
		if (oldest->cache->pcid == current_pcid(env))
			tlb_flush_page(env_cpu(env), oldest->entry.key - oldest->entry.shift);
		g_hash_table_remove(oldest->cache->entries, oldest);
	}
	new->age.data = new;
	g_queue_push_tail_link(queue, &new->age);
}

/* An older entry for the same addresses stays. */
void cache_add(CPUX86State *env, enum kind kind, uint64_t address, int shift, uint64_t bits)
{
	LOCKED();
	struct cache *cache = cache_of(env, kind, current_pcid(env));
	struct slot slot = { { key_of(address, shift), bits, frees_so_far(), shift }, cache }, *new;

	if (look_up(cache, address, shift))
		return;
	new = g_memdup2(&slot, sizeof(slot));
	g_hash_table_add(cache->entries, new);
	if (tlb_entries && kind == PAGES)
		make_way(env, new);
}

/* Drop each entry that covers @address, and say whether there was one. */
bool cache_drop(CPUX86State *env, enum kind kind, unsigned int pcid, uint64_t address)
{
	LOCKED();
	struct cache *cache = cache_of(env, kind, pcid);
	bool dropped = false;

	for (const int *shift = shifts[kind]; *shift; shift++) {
		struct entry *entry = look_up(cache, address, *shift);

		if (entry) {
			judge_one(entry, NULL, cache);
			dropped |= g_hash_table_remove(cache->entries, entry);
		}
	}
	return dropped;
}

static void empty(struct cache *cache)
{
	counts[cache->cpu][FULL_FLUSHES] += cache->kind == PAGES && g_hash_table_size(cache->entries);
	g_hash_table_foreach(cache->entries, judge_one, cache);
	g_hash_table_remove_all(cache->entries);
}

/* @pcid may be ALL_PCIDS. */
void cache_empty(CPUX86State *env, enum kind kind, unsigned int pcid)
{
	LOCKED();

	if (pcid != ALL_PCIDS) {
		empty(cache_of(env, kind, pcid));
		return;
	}
	for (GSList *item = all_caches; item; item = item->next) {
		struct cache *cache = item->data;

		if (cache->cpu == env_cpu(env)->cpu_index && cache->kind == kind)
			empty(cache);
	}
}

/*
 * For the moments at which the kernel must have this CPU's TLB in order: in user mode, and when it
 * takes an interrupt. A kernel thread may keep stale translations, as it uses no user address.
 * It may not keep stale tables, which the CPU can walk for a speculative access.
 */
void cache_note_usable(CPUX86State *env)
{
	LOCKED();
	unsigned int pcid = current_pcid(env);
	uint64_t now = frees_so_far();

	cache_of(env, TABLES, pcid)->usable_until = now;
	if ((env->hflags & HF_CPL_MASK) != 3)
		return;
	cache_of(env, PAGES, pcid)->usable_until = now;
	/* A system call would switch to the other PCID with no flush. */
	for (enum kind kind = 0; kind < NR_KINDS; kind++)
		cache_of(env, kind, pcid & ~USER_PCID)->usable_until = now;
}

void cache_audit(void)
{
	LOCKED();

	for (GSList *item = all_caches; item; item = item->next)
		g_hash_table_foreach(((struct cache *)item->data)->entries, judge_one, item->data);
}
