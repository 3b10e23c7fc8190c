/* SPDX-License-Identifier: GPL-2.0 */
/* Replace a file in one step. Every failure exits. */
#ifndef LATRCTL_UTIL_SAVE_H
#define LATRCTL_UTIL_SAVE_H

void require_writable(const char *path);
void save_file(const char *path, const char *text);

#endif /* LATRCTL_UTIL_SAVE_H */
