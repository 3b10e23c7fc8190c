/* SPDX-License-Identifier: GPL-2.0 */
/* Fit UTF-8 text into the columns of a terminal, and quote it for a shell. */
#ifndef LATRCTL_UTIL_LAYOUT_H
#define LATRCTL_UTIL_LAYOUT_H

#define LINE_WIDTH 80

int characters(const char *text);
int cut_text(char *text, int width);
char *wrap_text(const char *text, int width);
char *shell_word(const char *word);

#endif /* LATRCTL_UTIL_LAYOUT_H */
