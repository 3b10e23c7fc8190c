/* SPDX-License-Identifier: GPL-2.0 */
/* Print the doctor's findings, as text or as JSON. */
#ifndef LATRCTL_DOCTOR_REPORT_H
#define LATRCTL_DOCTOR_REPORT_H

#include <stdbool.h>

/* Only a failure keeps latr from being enabled. */
enum verdict { FINE, NOTE, WARNING, FAILURE };

void begin_report(bool as_json);
void report(const char *check, enum verdict verdict, const char *finding, const char *advice);
bool end_report(void);

#endif /* LATRCTL_DOCTOR_REPORT_H */
