# SPDX-License-Identifier: GPL-2.0
# Kbuild describes the module. This file builds and installs; lab/targets.mk tests and measures.
KDIR ?= /lib/modules/$(shell uname -r)/build

TOOLS := $(patsubst %/Makefile,%,$(wildcard tools/*/Makefile))
# $(call each-tool,TARGET)
each-tool = for tool in $(TOOLS); do $(MAKE) -C $$tool $(1) || exit; done

all: modules tools

modules:
	@test -d $(KDIR) || { echo "no kernel headers in $(KDIR);" \
		"install linux-headers-amd64, or set KDIR" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

tools:
	+@$(call each-tool)

# With DESTDIR, the source is only copied, and DKMS is left alone. A failed build of the
# module changes nothing, so the tools come after it, and what the user must read comes last.
install: tools
	tools/dkms-install $(if $(DESTDIR),copy,install)
	+@$(MAKE) --no-print-directory install-tools
	$(if $(DESTDIR),,@tools/dkms-install report)

install-source:
	tools/dkms-install copy

install-tools: tools
	+@$(call each-tool,install)
	$(MAKE) -C packaging install

uninstall:
	$(if $(DESTDIR),rm -rf $(DESTDIR)/usr/src/latr-*,tools/dkms-install uninstall)
	+@$(MAKE) --no-print-directory uninstall-tools

uninstall-tools:
	$(MAKE) -C packaging uninstall
	+@$(call each-tool,uninstall)

deb rpm:
	packaging/build $@

clean-tools:
	+@$(call each-tool,clean)

clean: clean-tools
	rm -rf build
	[ ! -d $(KDIR) ] || $(MAKE) -C $(KDIR) M=$(CURDIR) clean

.PHONY: all modules tools install install-source install-tools uninstall uninstall-tools
.PHONY: deb rpm clean-tools clean

-include lab/targets.mk
