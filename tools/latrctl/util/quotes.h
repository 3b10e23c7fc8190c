/* SPDX-License-Identifier: GPL-2.0 */
/* Quotation marks, with those that word processors and web pages put in. */
#ifndef LATRCTL_UTIL_QUOTES_H
#define LATRCTL_UTIL_QUOTES_H

#include <stddef.h>

size_t quote_at(const char *text);
char *closing_quote(char *opening);

#endif /* LATRCTL_UTIL_QUOTES_H */
