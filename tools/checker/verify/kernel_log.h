/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's own complaints. */
#ifndef CHECKER_KERNEL_LOG_H
#define CHECKER_KERNEL_LOG_H

const char *find_complaint(const char *log);
void watch_kernel_log(void);
const char *new_complaint(void);

#endif /* CHECKER_KERNEL_LOG_H */
