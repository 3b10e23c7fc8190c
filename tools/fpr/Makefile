# SPDX-License-Identifier: GPL-2.0
O ?= .
PREFIX ?= /usr/local
CFLAGS ?= -O2

# Bound at load, so that mmap() never enters the dynamic linker.
$(O)/libfpr.so: libfpr.c fpr.h
	$(CC) -std=gnu11 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -shared -fPIC -Wl,-z,now \
		$(CPPFLAGS) $(CFLAGS) $(filter-out -static,$(LDFLAGS)) -o $@ $< -ldl

install: $(O)/libfpr.so
	install -D -m 644 $< $(DESTDIR)$(PREFIX)/lib/latr/libfpr.so
	install -D -m 644 fpr.h $(DESTDIR)$(PREFIX)/include/fpr.h

uninstall:
	rm -f $(DESTDIR)$(PREFIX)/lib/latr/libfpr.so $(DESTDIR)$(PREFIX)/include/fpr.h
	[ ! -d $(DESTDIR)$(PREFIX)/lib/latr ] || \
		rmdir --ignore-fail-on-non-empty $(DESTDIR)$(PREFIX)/lib/latr

clean:
	rm -f $(O)/libfpr.so

.PHONY: install uninstall clean
