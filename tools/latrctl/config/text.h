/* SPDX-License-Identifier: GPL-2.0 */
/* Undo what editors do to a text file. */
#ifndef LATRCTL_CONFIG_TEXT_H
#define LATRCTL_CONFIG_TEXT_H

#include <stddef.h>

char *decode_config(const char *bytes, size_t length, unsigned int *bad_line);
char *next_config_line(char **rest);
char *trim(char *text);

#endif /* LATRCTL_CONFIG_TEXT_H */
