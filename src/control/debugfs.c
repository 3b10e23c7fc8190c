// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/kernel/debug/latr/rings: what each part holds for each CPU. It shows user addresses,
 * so only root may read it.
 */
#include "base/latr.h"

#include <linux/debugfs.h>
#include <linux/module.h>
#include <linux/seq_file.h>

#include "control/control.h"
#include "core/part.h"

static struct dentry *directory;

static int rings_show(struct seq_file *out, void *unused)
{
	struct latr_part *part;
	int cpu;

	for_each_present_cpu(cpu)
		latr_for_each_part(part)
			if (part->show)
				part->show(out, cpu);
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
