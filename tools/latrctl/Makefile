# SPDX-License-Identifier: GPL-2.0
include common.mk

# The supported kernels, as rows of C strings.
DEFINES := -DKERNELS='$(shell awk '/^[0-9R].* (binary|source|earlier) / \
	{ printf "{\"%s\",\"%s\",\"%s\"},", $$1, $$2, $$3 }' ../../dkms.conf)'

$(O)/latrctl: $(wildcard *.[ch] */*.[ch] */*.bt) $(GENERATED_FROM)
	$(BUILD)

install: $(O)/latrctl
	install -D $< $(DESTDIR)$(PREFIX)/bin/latrctl

uninstall:
	rm -f $(DESTDIR)$(PREFIX)/bin/latrctl

clean:
	rm -f $(O)/latrctl

.PHONY: install uninstall clean
