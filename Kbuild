# SPDX-License-Identifier: GPL-2.0
obj-m := latr.o

latr-y := $(addprefix src/, \
	latr_main.o symbols.o hook.o state_ring.o sweep_hook.o drain.o \
	mm_record.o lazy_free.o quarantine.o backstops.o steering.o \
	spare_table.o selftest.o stats.o sysfs.o debugfs.o trace.o \
	dontneed.o zero_in_place.o retained.o zero_release.o release_first.o \
	page_table.o compat/anon.o compat/platform.o compat/tlb.o compat/gather.o)

latr-version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' $(src)/dkms.conf)
ccflags-y := -I$(src)/src -DLATR_VERSION='"$(latr-version)"'
include $(src)/src/compat/probes.mk

ifeq ($(LATR_TEST),y)
ccflags-y += -DLATR_TEST
latr-y += src/guards.o
endif

always-y := calls.checked
clean-files := calls.checked

$(obj)/calls.checked: $(addprefix $(obj)/,$(latr-y)) $(src)/src/check-calls.sh
	$(Q)$(CONFIG_SHELL) $(src)/src/check-calls.sh $(OBJDUMP) $(filter %.o,$^)
	$(Q)touch $@
