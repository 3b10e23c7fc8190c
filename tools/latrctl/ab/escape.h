/* SPDX-License-Identifier: GPL-2.0 */
/* Make a name that anyone may have chosen safe for HTML and SVG. */
#ifndef LATRCTL_AB_ESCAPE_H
#define LATRCTL_AB_ESCAPE_H

char *html_text(const char *text);

#endif /* LATRCTL_AB_ESCAPE_H */
