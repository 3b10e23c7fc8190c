# SPDX-License-Identifier: GPL-2.0
LATRCTL := ../latrctl
include $(LATRCTL)/common.mk

SHARED := $(addprefix $(LATRCTL)/,util/* module/* verify.*)
LIBDIR = $(DESTDIR)$(PREFIX)/lib/latr

$(O)/latr-check: $(wildcard *.[ch] */*.[ch] $(SHARED)) ../fpr/fpr.h $(GENERATED_FROM)
	$(BUILD) -iquote $(LATRCTL)

install: $(O)/latr-check
	install -D $< $(LIBDIR)/latr-check

uninstall:
	rm -f $(LIBDIR)/latr-check
	[ ! -d $(LIBDIR) ] || rmdir --ignore-fail-on-non-empty $(LIBDIR)

clean:
	rm -f $(O)/latr-check

.PHONY: install uninstall clean
