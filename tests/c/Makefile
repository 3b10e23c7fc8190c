# SPDX-License-Identifier: GPL-2.0
# The programs that the tests run in their guests.
BUILD = $(CC) -O2 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -static -pthread -o $@ $(filter %.c,$^)

CHECKER := ../../tools/checker
HARNESS := program.h $(wildcard coherence/*.[ch] $(CHECKER)/harness/*)
CHECKS := $(wildcard $(CHECKER)/checks/*.c coherence/checks/*.c)

all: $(O)/coherence $(O)/coherence32 $(O)/crowd $(O)/differ $(patsubst %.c,$(O)/%,$(wildcard *.c))

$(O)/coherence: $(HARNESS) $(CHECKS)
	$(BUILD) -iquote $(CHECKER) -iquote coherence

# What the other files test does not depend on the system-call ABI.
BY_ABI := addresses frames hotplug purge recycle stock
$(O)/coherence32: $(HARNESS) $(filter $(addprefix %/,$(BY_ABI:=.c)),$(CHECKS))
	$(BUILD) -iquote $(CHECKER) -iquote coherence -m32

$(O)/crowd: $(wildcard crowd/*) program.h
	$(BUILD)

$(O)/differ: $(wildcard differ/*) program.h
	$(BUILD)

$(O)/%: %.c program.h
	$(BUILD)

.PHONY: all
