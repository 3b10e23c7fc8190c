# SPDX-License-Identifier: GPL-2.0
# How latrctl and its checker are built. The checker compiles in util/ and module/.
O ?= .
PREFIX ?= /usr/local
CFLAGS ?= -O2
VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../../dkms.conf)
# The module's table of features, as C strings, to check their names while it is not loaded.
FEATURES := $(shell sed -n '/define FEATURES/,/^$$/p' ../../src/latr_main.c | grep -o 'X([a-z_]*)' | \
	sort | sed 's/X(\(.*\))/"\1",/')
OPT_IN := $(patsubst %.c,"%",$(sort $(notdir $(shell grep -rl --include='*.c' 'opt_in = true' ../../src))))

GENERATED_FROM := ../../dkms.conf ../../src/latr_main.c

define BUILD
@$(CC) $(CPPFLAGS) -E -include json-c/json.h -include libkmod.h -xc /dev/null >/dev/null || \
	{ echo "$(@F) needs the headers of json-c and libkmod; install libjson-c-dev and" \
		"libkmod-dev (Debian), or json-c-devel and kmod-devel (RHEL, Fedora)" >&2; exit 1; }
$(CC) -std=gnu11 -Wall -Wextra $(WERROR) -iquote . -pthread -D_GNU_SOURCE \
	-DVERSION='"$(VERSION)"' -DFEATURES='$(FEATURES)' -DOPT_IN='$(OPT_IN:=,)' \
	$(DEFINES) $(CPPFLAGS) $(CFLAGS) $(LDFLAGS) \
	-o $@ $(filter-out $(GENERATED_FROM),$(filter %.c,$^)) -ljson-c -lkmod -lm
endef
