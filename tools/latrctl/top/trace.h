/* SPDX-License-Identifier: GPL-2.0 */
/* The tracer, which bpftrace runs. Every failure exits. */
#ifndef LATRCTL_TOP_TRACE_H
#define LATRCTL_TOP_TRACE_H

#include "top/survey.h"

extern const char top_program[];
void tracer_start(void);
int tracer_descriptor(void);
void tracer_listen(void);
void tracer_collect(struct survey *survey);

#endif /* LATRCTL_TOP_TRACE_H */
