# SPDX-License-Identifier: GPL-2.0
# Installs what surrounds the programs: the unit, its configuration, the manual and the scripts.
PREFIX ?= /usr/local
UNITDIR ?= $(PREFIX)/lib/systemd/system

SAMPLE := ../tools/latrctl/latr.conf
CONFIG := $(DESTDIR)/etc/latr.conf
UNIT := $(DESTDIR)$(UNITDIR)/latr.service
SHARE := $(DESTDIR)$(PREFIX)/share
MANUAL := $(SHARE)/man/man8/latrctl.8
COMPLETION := $(SHARE)/bash-completion/completions/latrctl

install:
	install -D -m 644 latr.service.in $(UNIT)
	sed -i 's|@BINDIR@|$(PREFIX)/bin|g' $(UNIT)
	install -D -m 644 latrctl.8 $(MANUAL)
	install -D -m 644 latrctl.bash $(COMPLETION)
	install -D -m 644 -t $(SHARE)/latr/bpftrace ../tools/bpftrace/*.bt
	[ -e $(CONFIG) ] || install -D -m 644 $(SAMPLE) $(CONFIG)

# An edited configuration stays.
uninstall:
	[ -n "$(DESTDIR)" ] || [ ! -e $(UNIT) ] || [ ! -d /run/systemd/system ] || \
		systemctl disable --now latr.service
	rm -f $(UNIT) $(MANUAL) $(COMPLETION)
	rm -rf $(SHARE)/latr
	! cmp -s $(SAMPLE) $(CONFIG) || rm $(CONFIG)

.PHONY: install uninstall
