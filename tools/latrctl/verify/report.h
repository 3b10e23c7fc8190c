/* SPDX-License-Identifier: GPL-2.0 */
/* Print the findings. */
#ifndef LATRCTL_VERIFY_REPORT_H
#define LATRCTL_VERIFY_REPORT_H

void print_findings(void);
void print_findings_as_json(void);

#endif /* LATRCTL_VERIFY_REPORT_H */
