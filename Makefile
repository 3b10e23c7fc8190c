# SPDX-License-Identifier: GPL-2.0
# Kbuild describes the module. This file has the commands that people type.
KDIR ?= /lib/modules/$(shell uname -r)/build
# The series to run, such as "6.1 6.12". By default test runs all, and demo and bench 6.12.
KERNELS ?=

all: modules tools

modules:
	@test -d $(KDIR) || { echo "no kernel headers in $(KDIR);" \
		"install linux-headers-amd64, or set KDIR" >&2; exit 1; }
	$(MAKE) -C $(KDIR) M=$(CURDIR) modules

tools:
	$(MAKE) -C tools/latrctl

install: tools
	tools/dkms-install install
	$(MAKE) -C tools/latrctl install

uninstall:
	tools/dkms-install uninstall
	$(MAKE) -C tools/latrctl uninstall

demo bench:
	@lab/enter python3 -m bench $@ $(PARTS) --kernels "$(KERNELS)"

test:
	@lab/enter pytest --kernels "$(KERNELS)" $(ARGS)

lint:
	@lab/enter python3 -m lab.lint

clean:
	rm -rf build
	$(MAKE) -C tools/latrctl clean
	[ ! -d $(KDIR) ] || $(MAKE) -C $(KDIR) M=$(CURDIR) clean

.PHONY: all modules tools install uninstall demo bench test lint clean
