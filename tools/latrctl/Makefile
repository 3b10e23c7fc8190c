# SPDX-License-Identifier: GPL-2.0
include common.mk

$(O)/latrctl: $(wildcard *.[ch] */*.[ch] */*.bt) $(GENERATED_FROM)
	$(BUILD)

install: $(O)/latrctl
	install -D $< $(DESTDIR)$(PREFIX)/bin/latrctl

uninstall:
	rm -f $(DESTDIR)$(PREFIX)/bin/latrctl

clean:
	rm -f $(O)/latrctl

.PHONY: install uninstall clean
