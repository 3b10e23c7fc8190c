# SPDX-License-Identifier: GPL-2.0
obj-m := latr.o

latr-sources := $(sort $(wildcard $(addprefix $(src)/src/,*.c */*.c */*/*.c)))
latr-y := $(latr-sources:$(src)/%.c=%.o)

latr-version := $(shell sed -n 's/^PACKAGE_VERSION="\(.*\)"/\1/p' $(src)/dkms.conf)
latr-series := $(shell awk '/ (binary|source|earlier) / && /^[0-9R]/ && !seen[$$1]++ { print $$1 }' $(src)/dkms.conf)
ccflags-y := -I$(src)/src -DLATR_VERSION='"$(latr-version)"'
CFLAGS_src/compat/platform.o := -DLATR_SERIES='"$(subst $(space),$(comma) ,$(latr-series))"'
include $(src)/src/compat/probes.mk

ifeq ($(LATR_TEST),y)
ccflags-y += -DLATR_TEST
endif

always-y := calls.checked
clean-files := calls.checked

$(obj)/calls.checked: $(addprefix $(obj)/,$(latr-y)) $(src)/src/check-calls.sh
	$(Q)$(CONFIG_SHELL) $(src)/src/check-calls.sh $(OBJDUMP) $(filter %.o,$^)
	$(Q)touch $@
