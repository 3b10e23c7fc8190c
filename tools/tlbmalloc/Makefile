# SPDX-License-Identifier: GPL-2.0
O ?= .
PREFIX ?= /usr/local
CFLAGS ?= -O2

# -fno-builtin keeps the compiler from reasoning about the functions that we define. The TLS model
# and -z now keep calls from inside malloc out of the dynamic linker, which may allocate.
$(O)/libtlbmalloc.so: $(wildcard *.c *.h)
	$(CC) -std=gnu11 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -fPIC -fvisibility=hidden \
		-fno-builtin -fno-plt -ftls-model=initial-exec -pthread \
		$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
		-shared -Wl,-z,now,-z,nodelete,-z,defs -o $@ $(filter %.c,$^)

install: $(O)/libtlbmalloc.so
	install -D -m 644 $< $(DESTDIR)$(PREFIX)/lib/latr/libtlbmalloc.so

uninstall:
	rm -f $(DESTDIR)$(PREFIX)/lib/latr/libtlbmalloc.so
	[ ! -d $(DESTDIR)$(PREFIX)/lib/latr ] || \
		rmdir --ignore-fail-on-non-empty $(DESTDIR)$(PREFIX)/lib/latr

clean:
	rm -f $(O)/libtlbmalloc.so

.PHONY: install uninstall clean
