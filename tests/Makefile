# SPDX-License-Identifier: GPL-2.0
# The programs that the tests run in their guests.
BUILD = $(CC) -O2 -Wall -Wextra $(WERROR) -D_GNU_SOURCE -static -pthread -o $@ $(filter %.c,$^)

all: $(O)/coherence $(O)/coherence32 $(patsubst %.c,$(O)/%,$(wildcard *.c))

$(O)/coherence: $(wildcard coherence/*)
	$(BUILD)

$(O)/coherence32: $(wildcard coherence/*)
	$(BUILD) -m32

$(O)/%: %.c
	$(BUILD)

.PHONY: all
