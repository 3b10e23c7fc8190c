/* SPDX-License-Identifier: GPL-2.0 */
/* Undo what editors do to a text file. */
#ifndef LATRCTL_CONFIG_TEXT_H
#define LATRCTL_CONFIG_TEXT_H

char *load_config_text(const char *path);
char *trim(char *text);

#endif /* LATRCTL_CONFIG_TEXT_H */
