# SPDX-License-Identifier: GPL-2.0
# Installs what surrounds the programs: the unit, its configuration, the manual and the scripts.
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system

SAMPLE := ../tools/latrctl/latr.conf
CONFIG := $(DESTDIR)/etc/latr.conf
UNIT := $(DESTDIR)$(UNITDIR)/latr.service
LINKS := $(DESTDIR)/etc/systemd/system
LIVE := $(if $(DESTDIR),,$(wildcard /run/systemd/system))
SHARE := $(DESTDIR)$(PREFIX)/share
MANUAL := $(SHARE)/man/man8/latrctl.8
COMPLETION := $(SHARE)/bash-completion/completions/latrctl

install:
	install -D -m 644 latr.service.in $(UNIT)
	sed -i 's|@BINDIR@|$(PREFIX)/bin|g' $(UNIT)
	install -D -m 644 latrctl.8 $(MANUAL)
	install -D -m 644 latrctl.bash $(COMPLETION)
	install -D -m 644 -t $(SHARE)/latr/bpftrace ../tools/bpftrace/*.bt
	install -m 644 latr.rules.yml $(SHARE)/latr
	[ -e $(CONFIG) ] || install -D -m 644 $(SAMPLE) $(CONFIG)

# An edited configuration stays. The links that `systemctl enable` made go, whether or not
# systemd is running: it is not in a chroot, or in an image that is being built.
uninstall:
	$(if $(LIVE),[ ! -e $(UNIT) ] || systemctl stop latr.service)
	[ ! -d $(LINKS) ] || find $(LINKS) -lname $(UNITDIR)/latr.service -delete
	rm -f $(UNIT) $(MANUAL) $(COMPLETION)
	$(if $(LIVE),systemctl daemon-reload)
	rm -rf $(SHARE)/latr
	! cmp -s $(SAMPLE) $(CONFIG) || rm $(CONFIG)

.PHONY: install uninstall
