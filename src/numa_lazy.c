// SPDX-License-Identifier: GPL-2.0
/*
 * The numa feature: a worker walks the page tables for AutoNUMA, and its flushes become
 * states.
 *
 * AutoNUMA samples a program by making ranges of its PTEs PROT_NONE, with one shootdown for
 * each range. The kernel's scanner still runs on the program's thread, and chooses the ranges.
 * But each one only goes into a job. A worker later changes the PTEs of the whole job inside
 * one epoch (see core/epoch.c), and publishes one state for them.
 */
#include "base/latr.h"

#include <linux/sched/mm.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "compat/page_table.h"
#include "compat/parking.h"
#include "core/policy.h"
#include "core/state_ring.h"
#include "park/park.h"

#define JOB_RANGES	240

/* No cgroup pays for a job, and its worker may wait for as long as the program likes. */
#define JOBS_PER_CPU	16

/* The most to walk without looking for a waiter on the mmap lock. */
#define CHUNK		SZ_32M

#define PROBES		64

/* The kernel lets a thread spend one part in so many on scanning. */
#define SCAN_SHARE	32

/**
 * struct job - ranges of one address space, to be parked in one epoch
 * @work: runs a jiffy after the first range, when the scanner has added the rest
 * @node: in open_jobs while it takes more ranges
 * @mm: with a reference that does not keep its mappings
 * @nr: entries in @ranges
 * @ranges: in the scanner's order
 * @ranges.start: first address
 * @ranges.end: first address after it
 */
struct job {
	struct delayed_work work;
	struct list_head node;
	struct mm_struct *mm;
	unsigned int nr;
	struct {
		unsigned long start, end;
	} ranges[JOB_RANGES];
};

LATR_FEATURE(numa);

static DEFINE_SPINLOCK(jobs_lock);	/* protects the next two */
static LIST_HEAD(open_jobs);
static unsigned int nr_jobs;

static struct workqueue_struct *walkers;

static const struct latr_state_kind numa_kind = {
	.name = "numa",
	.counter = LATR_NUMA_DEFERRED,
	.release = latr_epoch_release,
};

/*
 * The mappings may have changed since the scanner chose them. We are no user of
 * @mm, so that its memory goes when the process ends; exit_mmap() waits for the
 * mmap lock before it frees a table or a VMA.
 */
static void park_range(struct mm_struct *mm, unsigned long start, unsigned long end, bool *parked)
{
	struct vm_area_struct *vma;

	while (start < end && atomic_read(&mm->mm_users) &&
	       (vma = find_vma_intersection(mm, start, end))) {
		unsigned long stop;

		start = max(start, vma->vm_start);
		stop = min3(end, vma->vm_end, ALIGN(start + 1, CHUNK));
		if (latr_park_suits(&latr_numa_feature, vma))
			latr_scanner_park(vma, start, stop, parked);
		start = stop;
		if (mmap_lock_is_contended(mm)) {
			mmap_read_unlock(mm);
			mmap_read_lock(mm);
		}
		cond_resched();
	}
}

static void park_ranges(struct job *job)
{
	u64 runtime = current->se.sum_exec_runtime;
	struct mm_struct *mm = job->mm;
	struct latr_epoch *epoch;
	bool parked = false;
	unsigned int i;

	mmap_read_lock(mm);
	epoch = latr_epoch_join(mm);
	for (i = 0; epoch && i < job->nr; i++)
		park_range(mm, job->ranges[i].start, job->ranges[i].end, &parked);
	mmap_read_unlock(mm);

	if (parked)
		latr_epoch_publish(epoch, &numa_kind, job->ranges[0].start,
				   job->ranges[job->nr - 1].end);
	else if (epoch)
		latr_epoch_leave(epoch);

	/* No cgroup pays for a worker, so keep to the share that the threads would have had. */
	runtime = current->se.sum_exec_runtime - runtime;
	runtime /= atomic_read(&mm->mm_users) ?: 1;
	latr_scanner_delay(mm, nsecs_to_jiffies(runtime * SCAN_SHARE));
}

static void run_job(struct work_struct *work)
{
	struct job *job = container_of(to_delayed_work(work), struct job, work);

	spin_lock(&jobs_lock);
	list_del_init(&job->node);
	spin_unlock(&jobs_lock);

	park_ranges(job);
	mmdrop(job->mm);
	kfree(job);

	spin_lock(&jobs_lock);
	nr_jobs--;
	spin_unlock(&jobs_lock);
	smp_mb(); /* Pairs with wait_var_event() in stop_numa(). */
	wake_up_var(&nr_jobs);
}

static struct job *job_for(struct mm_struct *mm)
{
	struct job *job;

	lockdep_assert_held(&jobs_lock);
	list_for_each_entry(job, &open_jobs, node)
		if (job->mm == mm)
			return job;
	if (nr_jobs >= JOBS_PER_CPU * num_online_cpus() && latr_guard(JOB_CAP)) {
		latr_fall_back(LATR_FALLBACK_NO_ROOM);
		return NULL;
	}
	job = kmalloc(sizeof(*job), GFP_NOWAIT | __GFP_NOWARN);
	if (!job) {
		latr_fall_back(LATR_FALLBACK_NO_MEMORY);
		return NULL;
	}
	mmgrab(mm);
	job->mm = mm;
	job->nr = 0;
	list_add(&job->node, &open_jobs);
	nr_jobs++;
	INIT_DELAYED_WORK(&job->work, run_job);
	queue_delayed_work(walkers, &job->work, 1);
	return job;
}

static bool hand_over(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	struct job *job;

	spin_lock(&jobs_lock);
	job = READ_ONCE(latr_numa_feature.on) ? job_for(mm) : NULL;
	if (job) {
		job->ranges[job->nr].start = start;
		job->ranges[job->nr].end = end;
		if (++job->nr == JOB_RANGES)
			list_del_init(&job->node);
	}
	spin_unlock(&jobs_lock);
	return job;
}

/*
 * The scanner only asks whether a walk changed anything, and if not it goes on
 * for longer. A few probes tell well enough.
 */
static bool seems_in_use(struct mm_struct *mm, unsigned long start, unsigned long end)
{
	unsigned long step = PAGE_ALIGN((end - start) / PROBES);

	for (; start < end; start += step)
		if (pte_flags(latr_peek_pte(mm, start)) & _PAGE_PRESENT)
			return true;
	return false;
}

static unsigned long scan_later(struct latr_numa_scan *scan)
{
	bool in_use = seems_in_use(scan->vma->vm_mm, scan->start, scan->end);

	return hand_over(scan->vma->vm_mm, scan->start, scan->end) ? in_use : latr_proceed(numa_scan, scan);
}

/* With one thread there is no shootdown, and the walk depends on that thread's node. */
static bool scan_concerns_us(const struct latr_numa_scan *scan)
{
	const struct vm_area_struct *vma = scan->vma;

	return vma->vm_mm == current->mm && latr_policy_admits(&latr_numa_feature, vma->vm_mm) &&
	       latr_park_suits(&latr_numa_feature, vma);
}

static int start_numa(void)
{
	walkers = alloc_workqueue("latr_numa", WQ_UNBOUND, 0);
	return walkers ? 0 : latr_fail(-ENOMEM, "no memory for a workqueue");
}

static void stop_numa(void)
{
	/* Whoever takes the lock after us sees that the feature is off, and starts no job. */
	spin_lock(&jobs_lock);
	spin_unlock(&jobs_lock);
	wait_var_event(&nr_jobs, !READ_ONCE(nr_jobs));
	destroy_workqueue(walkers);
	latr_epochs_drain();
}

static struct latr_subscriber subscribers[] = { LATR_HANDLE(numa_scan, scan_concerns_us, scan_later), {} };

struct latr_feature latr_numa_feature = {
	.name = "numa",
	.part = {
		.needs = LATR_NEEDS(&latr_park_part),
		.hooks.subscribers = LATR_SUBSCRIBERS(subscribers),
		.hooks.imports = LATR_IMPORTS(latr_scanner_symbols),
		.start = start_numa,
		.stop = stop_numa,
	},
};
