/* SPDX-License-Identifier: GPL-2.0 */
/* A process's name, from the way that bpftrace prints it. */
#ifndef LATRCTL_TOP_NAME_H
#define LATRCTL_TOP_NAME_H

#define NAME_BYTES 16

void unescape_name(const char *text, const char *end, char name[NAME_BYTES + 1]);

#endif /* LATRCTL_TOP_NAME_H */
