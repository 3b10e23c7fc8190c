# SPDX-License-Identifier: GPL-2.0
BUILD = $(CC) -O2 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -o $@ $(filter %.c,$^)

all: $(patsubst %.c,$(O)/%,$(filter-out glibc_mallocx.c,$(wildcard *.c))) $(O)/glibc_mallocx.so
all: $(O)/patterns

$(O)/patterns: $(wildcard patterns/*) ../../tests/c/program.h
	$(BUILD) -static -pthread

$(O)/%: %.c counts.h ../../tests/c/program.h
	$(BUILD) -static -pthread

$(O)/%.so: %.c
	$(BUILD) -shared -fPIC

.PHONY: all
