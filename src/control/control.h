/* SPDX-License-Identifier: GPL-2.0 */
/* The files through which users drive latr. */
#ifndef LATR_CONTROL_H
#define LATR_CONTROL_H

int latr_sysfs_init(void);
void latr_sysfs_exit(void);
void latr_debugfs_init(void);
void latr_debugfs_exit(void);

#endif /* LATR_CONTROL_H */
