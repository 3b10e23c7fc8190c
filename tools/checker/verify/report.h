/* SPDX-License-Identifier: GPL-2.0 */
/* Print the findings. */
#ifndef CHECKER_REPORT_H
#define CHECKER_REPORT_H

void print_findings(void);
void print_findings_as_json(void);

#endif /* CHECKER_REPORT_H */
