/* SPDX-License-Identifier: GPL-2.0 */
/* Progress, on stderr. */
#ifndef CHECKER_PROGRESS_H
#define CHECKER_PROGRESS_H

void hide_progress(void);
void show_step(const char *text);
void show_check(int pass, double share, const char *name);
void show_result(const char *word, const char *name);
void clear_progress(void);

#endif /* CHECKER_PROGRESS_H */
