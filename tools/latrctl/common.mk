# SPDX-License-Identifier: GPL-2.0
# How latrctl and its checker are built. The checker compiles in util/ and module/.
O ?= .
PREFIX ?= /usr/local
CFLAGS ?= -O2
VERSION := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' ../../dkms.conf)
# The module's table of features, as C strings.
FEATURES := $(shell sed -n '/define FEATURES/,/^$$/p' ../../src/latr_main.c | grep -o 'X([a-z_]*)' | \
	sort | sed 's/X(\(.*\))/"\1",/')
# The supported kernels, as rows of C strings.
KERNELS_IN_C := $(shell awk '/^[0-9R].* (binary|source) / { printf "{\"%s\",\"%s\",\"%s\"},", $$1, $$2, $$3 }' \
	../../dkms.conf)
# Static where libc allows it, so that the same file works in an initramfs.
LDFLAGS ?= $(if $(wildcard $(shell $(CC) -print-file-name=libc.a)),-static)

GENERATED_FROM := ../../dkms.conf ../../src/latr_main.c
BUILD = $(CC) -std=gnu11 -Wall -Wextra $(WERROR) -iquote . -pthread -D_GNU_SOURCE -DVERSION='"$(VERSION)"' \
	-DFEATURES='$(FEATURES)' -DKERNELS='$(KERNELS_IN_C)' \
	$(CPPFLAGS) $(CFLAGS) $(LDFLAGS) -o $@ $(filter-out $(GENERATED_FROM),$(filter %.c,$^)) -lm
