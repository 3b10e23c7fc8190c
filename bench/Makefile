# SPDX-License-Identifier: GPL-2.0
$(O)/loop: loop.c
	$(CC) -O2 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -static -pthread -o $@ $<
