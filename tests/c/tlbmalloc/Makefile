# SPDX-License-Identifier: GPL-2.0
# Programs for tests/libraries/test_tlbmalloc.py. They link dynamically, so each tree builds its own.
BUILD = $(CC) -O1 -Wall -Wextra -Werror -D_GNU_SOURCE -fno-builtin -pthread
OBJECTS = $(addprefix $(O)/,main.o memory.o peak.o process.o family.o)
STAND_INS = own_malloc deaf_mallopt early_threads later_glibc ordinary_sizes racing_realloc

all: $(addprefix $(O)/,scenario scenario-fixed scenario-linked scenario-own $(STAND_INS:=.so))

$(O)/%.o: %.c scenario.h
	$(BUILD) -c -o $@ $<

$(O)/%.so: %.c
	$(BUILD) -shared -fPIC -o $@ $<

$(O)/scenario: $(OBJECTS)
	$(BUILD) -o $@ $^

# At a fixed address, a program that takes malloc's address gives that symbol a stub of its own.
$(O)/scenario-fixed: $(filter-out %/family.o,$(OBJECTS)) family.c
	$(BUILD) -fno-pie -no-pie -o $@ $^

$(O)/scenario-linked: $(OBJECTS) $(O)/libtlbmalloc.so
	$(BUILD) -o $@ $^

$(O)/scenario-own: $(OBJECTS) own_malloc.c
	$(BUILD) -o $@ $^

.PHONY: all
