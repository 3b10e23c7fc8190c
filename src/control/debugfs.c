// SPDX-License-Identifier: GPL-2.0
/* /sys/kernel/debug/latr/rings. It shows user addresses, so only root may read it. */
#include "base/latr.h"

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "recycle/recycle_bin.h"
#include "core/ring_layout.h"

static struct dentry *directory;

static void show_ring(struct seq_file *out, int cpu)
{
	struct ring *ring = per_cpu_ptr(&latr_rings, cpu);
	u64 seq, head;

	spin_lock(&ring->reaper);
	head = latr_ring_collect_proof(ring);
	seq_printf(out, "cpu=%d size=%u head=%llu tail=%llu held_bytes=%llu waiting_for=%*pbl\n",
		   cpu, latr_ring_states, head, ring->tail, held_bytes(ring),
		   cpumask_pr_args(ring->late));
	for (seq = ring->tail; seq < head; seq = max(seq + 1, ring->tail)) {
		const struct latr_state *state = state_at(ring, seq);

		seq_printf(out,
			   "  seq=%llu reason=%s pid=%d range=%lx-%lx generation=%llu targets=%u bytes=%u age_ms=%u proven=%d\n",
			   seq, state->kind->name, state->pid, state->start, state->end,
			   state->generation, state->targets, state->bytes,
			   jiffies_to_msecs(jiffies - state->published), seq < ring->proven);
		cond_resched_lock(&ring->reaper);
	}
	spin_unlock(&ring->reaper);
}

static int rings_show(struct seq_file *out, void *unused)
{
	int cpu;

	for_each_present_cpu(cpu) {
		show_ring(out, cpu);
		latr_bin_show(out, cpu);
	}
	return 0;
}
DEFINE_SHOW_ATTRIBUTE(rings);

void latr_debugfs_init(void)
{
	directory = debugfs_create_dir("latr", NULL);
	debugfs_create_file("rings", 0400, directory, NULL, &rings_fops);
}

void latr_debugfs_exit(void)
{
	debugfs_remove_recursive(directory);
}
