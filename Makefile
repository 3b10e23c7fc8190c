# SPDX-License-Identifier: GPL-2.0
# Kbuild describes the module. This file builds and installs; lab/targets.mk tests and measures.
KDIR ?= /lib/modules/$(shell uname -r)/build

TOOLS := $(patsubst %/Makefile,%,$(wildcard tools/*/Makefile))
# $(call each-tool,TARGET)
each-tool = for tool in $(TOOLS); do $(MAKE) -C $$tool $(1) || exit; done

## Build the module for KDIR, by default the running kernel's, and the tools
all: modules tools

## Build only the module
modules:
	@test -d $(KDIR) || { echo "no kernel headers in $(KDIR);" \
		"install linux-headers-amd64, or set KDIR" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

## Build only latrctl and the libraries
tools:
	+@$(call each-tool)

# With DESTDIR, the source is only copied, and DKMS is left alone. A failed build of the
# module changes nothing, so the tools come after it, and what the user must read comes last.
## Install the module through DKMS, and the tools
install: tools
	tools/dkms-install $(if $(DESTDIR),copy,install)
	+@$(MAKE) --no-print-directory install-tools
	$(if $(DESTDIR),,@tools/dkms-install report)

## Copy the source to where DKMS looks, under DESTDIR
install-source:
	tools/dkms-install copy

## Install only the tools
install-tools: tools
	+@$(call each-tool,install)
	$(MAKE) -C packaging install

## Undo install
uninstall:
	$(if $(DESTDIR),rm -rf $(DESTDIR)/usr/src/latr-*,tools/dkms-install uninstall)
	+@$(MAKE) --no-print-directory uninstall-tools

## Undo install-tools
uninstall-tools:
	$(MAKE) -C packaging uninstall
	+@$(call each-tool,uninstall)

## Build packages
deb rpm:
	packaging/build $@

## Remove what tools has built
clean-tools:
	+@$(call each-tool,clean)

## Remove all that was built
clean: clean-tools
	rm -rf build
	[ ! -d $(KDIR) ] || $(MAKE) -C $(KDIR) M=$(CURDIR) clean

## List the targets
help:
	@awk -F: 'text { printf "%-18s %s\n", $$1, text; text = "" } sub(/^## /, "") { text = $$0 }' \
		$(MAKEFILE_LIST)

.PHONY: help all modules tools install install-source install-tools uninstall uninstall-tools
.PHONY: deb rpm clean-tools clean

-include lab/targets.mk
