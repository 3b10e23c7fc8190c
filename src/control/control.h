/* SPDX-License-Identifier: GPL-2.0 */
/* The files through which users drive latr. core/scope.h defines a scope and its holder. */
#ifndef LATR_CONTROL_H
#define LATR_CONTROL_H

#include "core/scope.h"

/* sysfs.c */
int latr_sysfs_init(void);
void latr_sysfs_exit(void);

/* debugfs.c */
void latr_debugfs_init(void);
void latr_debugfs_exit(void);

/* scope_rules.c. The first two return an error pointer if they fail. */
struct latr_scope *latr_scope_parse(const char *text);
struct latr_scope *latr_scope_copy(const struct latr_scope *scope);
void latr_scope_free(struct latr_scope *scope);
int latr_scope_print(const struct latr_scope *scope, char *page);
void latr_scope_print_tallies(const struct latr_scope *scope, struct seq_file *out);
bool latr_scope_includes_any(const struct latr_scope *scope);
int latr_add_feature(unsigned long *features, const char *name);

/* scope_control.c. All need latr_control_lock, and a failure changes nothing. */
int latr_check_write(const char *file, const char *text, size_t length);
int latr_holder_write(struct latr_holder *holder, const char *text);
void latr_holder_add(struct latr_holder *holder);
void latr_holder_remove(struct latr_holder *holder);
unsigned int latr_count_leases(void);

int latr_set_enabled(bool on);
int latr_set_feature(struct latr_feature *feature, bool on);

/* procfs.c */
int latr_procfs_init(void);
void latr_procfs_exit(void);

#endif /* LATR_CONTROL_H */
