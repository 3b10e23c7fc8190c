# SPDX-License-Identifier: GPL-2.0
# The programs that the tests run in their guests.
BUILD = $(CC) -O2 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -static -pthread -o $@ $(filter %.c,$^)

CHECKER := ../../tools/checker
CHECKS := $(CHECKER)/checks
COHERENCE := coherence.c program.h $(wildcard $(CHECKER)/harness/*.[ch] $(CHECKS)/*.c)

all: $(O)/coherence32 $(O)/crowd $(O)/differ $(patsubst %.c,$(O)/%,$(wildcard *.c))

$(O)/coherence: $(COHERENCE)
	$(BUILD) -iquote $(CHECKER)

# Nothing that these files test depends on the system-call ABI.
ANY_ABI := anonymous budget drains gaps parking payers proof protnone release returns scopes
ANY_ABI += shortcuts watchers writeback zeropage
$(O)/coherence32: $(filter-out $(ANY_ABI:%=$(CHECKS)/%.c),$(COHERENCE))
	$(BUILD) -iquote $(CHECKER) -m32

$(O)/crowd: $(wildcard crowd/*) program.h
	$(BUILD)

$(O)/differ: $(wildcard differ/*) program.h
	$(BUILD)

$(O)/%: %.c program.h
	$(BUILD)

.PHONY: all
