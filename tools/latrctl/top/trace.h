/* SPDX-License-Identifier: GPL-2.0 */
/* The tracer, which bpftrace runs. Every failure exits. */
#ifndef LATRCTL_TOP_TRACE_H
#define LATRCTL_TOP_TRACE_H

#include <stdbool.h>
#include <sys/types.h>

#include "top/settings.h"
#include "top/survey.h"

bool tracer_suits(const struct settings *settings);
void tracer_start(const struct settings *settings, pid_t watched);
void tracer_stop(void);
int tracer_descriptor(void);
void tracer_listen(void);
void tracer_collect(struct survey *survey);

#endif /* LATRCTL_TOP_TRACE_H */
