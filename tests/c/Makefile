# SPDX-License-Identifier: GPL-2.0
# The programs that the tests run in their guests.
BUILD = $(CC) -O2 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -static -pthread -o $@ $(filter %.c,$^)

all: $(O)/coherence $(O)/coherence32 $(O)/crowd $(patsubst %.c,$(O)/%,$(wildcard *.c))

$(O)/coherence: $(wildcard coherence/*) program.h
	$(BUILD)

# Nothing that these files test depends on the system-call ABI.
ANY_ABI := budget drains parking proof protnone release scopes shortcuts watchers writeback zeropage
$(O)/coherence32: $(filter-out $(ANY_ABI:%=coherence/%.c),$(wildcard coherence/*)) program.h
	$(BUILD) -m32

$(O)/crowd: $(wildcard crowd/*) program.h
	$(BUILD)

$(O)/%: %.c program.h
	$(BUILD)

.PHONY: all
