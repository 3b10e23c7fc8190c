# SPDX-License-Identifier: GPL-2.0
# The targets that test and measure. All but check run in the lab.

# The series to run, such as "6.1 6.12". By default test and bench run all, and demo 6.12.
KERNELS ?=
# In their place, test can run one other kernel of Debian's, such as cloud-amd64; or one that is
# on the host, by its IMAGE and its build directory KDIR.
DEBIAN =
IMAGE =
# How many guests run at once.
JOBS = auto
resolved = $(or $(realpath $(1)),$(abspath $(1)))
OTHER_KERNEL = $(if $(DEBIAN),--debian=$(DEBIAN)) \
	$(if $(IMAGE),--image="$(call resolved,$(IMAGE))" --kdir="$(call resolved,$(KDIR))")
# How long soak runs on each.
MINUTES ?= 30
# The seeds of test-differential, such as 7 or 1-3000,4711.
SEEDS = 1-200
# Where bench runs: emulator, kvm or hardware. These come only from the command line.
ON = emulator
QUICK =
FRESH =
YES =
BENCH_OPTIONS = --on "$(ON)" --kernels "$(KERNELS)" $(if $(filter 1,$(QUICK)),--quick) \
	$(if $(filter 1,$(FRESH)),--fresh) $(if $(filter 1,$(YES)),--yes)

# The files that have tests which need no lab.
CHECKS := $(patsubst %,tests/%.py,module/test_structures project/test_counters project/test_kernels \
	project/test_links project/test_make latrctl/test_usage latrctl/test_manual latrctl/test_config \
	latrctl/test_top latrctl/test_verify_checker)

# Debian packages that the lab gets when a target first needs them.
BOCHS_PACKAGES := bochs bochsbios bochs-term vgabios isolinux syslinux-common xorriso
TEST_PACKAGES := promtool python3-jinja2 xfsprogs btrfs-progs zstd $(BOCHS_PACKAGES)
PAGE_PACKAGES := python3-jinja2 python3-matplotlib
DEMO_PACKAGES := default-jdk-headless fio time
BENCH_PACKAGES := $(PAGE_PACKAGES) $(DEMO_PACKAGES) ripgrep mariadb-server \
	memcached iproute2 liblmdb-dev python3-numpy python3-scipy zstd \
	libjemalloc2 libmimalloc3 libtcmalloc-minimal4t64 libvips-tools pbzip2 valgrind
DEB_PACKAGES := build-essential debhelper dh-dkms lintian rpm elfutils
DEBUG_SERIES := $(or $(KERNELS),6.12)
DEBUG_PACKAGES := $(DEBUG_SERIES:%=linux-source-%) flex bison bc libelf-dev libssl-dev
UPSTREAM_PACKAGES := stress-ng libcap-dev libnuma-dev liburing-dev

## Compare stock with latr on three programs, in a guest
demo:
	@lab/add $(DEMO_PACKAGES)
	@lab/enter python3 -m bench demo $(PARTS) --kernels "$(KERNELS)"

## Measure everything, ON=emulator, kvm or hardware
bench: $(if $(filter hardware,$(ON)),modules)
	@lab/add $(BENCH_PACKAGES)
	@lab/enter python3 -m bench bench $(PARTS) $(BENCH_OPTIONS) \
		--commit "$$(git describe --always --dirty 2>/dev/null || echo unknown)"

## Write the performance page anew from its data
bench-page:
	@lab/add $(PAGE_PACKAGES)
	@lab/enter python3 -m bench page $(BENCH_OPTIONS)

## The tests that need no lab or guest, in under a minute
check:
	@python3 -c 'import pytest' 2>/dev/null || { echo "make check needs pytest;" \
		"install python3-pytest, or run \`make test\`, which brings its own" >&2; exit 1; }
	@python3 -B -m pytest -o addopts= -q -p no:cacheprovider --no-lab $(CHECKS) $(ARGS)

## Every linter and type checker
lint:
	@lab/add python3-jinja2
	@lab/enter python3 -m lab.lint

## The test suite. KERNELS picks series, and ARGS goes to pytest
test:
	@lab/add $(TEST_PACKAGES)
	@$(if $(DEBIAN),lab/enter lab/debian-kernel $(DEBIAN))
	@$(if $(IMAGE),LATR_HOST=1) lab/enter pytest -n $(JOBS) --kernels "$(KERNELS)" \
		$(OTHER_KERNEL) $(ARGS)

## Write the man page anew from docs/latrctl.md
man:
	@lab/add lowdown
	@lab/enter packaging/write-man-page

## Check the Spin model
model:
	@lab/add spin
	@lab/enter python3 -m model $(ARGS)

## The tests on a kernel with KASAN and lockdep
test-debug:
	@lab/add $(TEST_PACKAGES) $(DEBUG_PACKAGES)
	@for series in $(DEBUG_SERIES); do lab/enter lab/debug-kernel $$series || exit; done
	@lab/enter pytest --kernels "$(KERNELS)" --flavour debug \
		tests/*/test_*.py tests/slow/allocations.py $(ARGS)
	@lab/enter pytest --kernels "$(KERNELS)" --flavour failing \
		$(patsubst %,tests/module/test_%.py,coherence load parking recycle) $(ARGS)

## The tests on a PREEMPT_RT kernel
test-rt:
	@lab/add $(TEST_PACKAGES)
	@lab/enter lab/debian-kernel rt-amd64
	@lab/enter pytest --flavour rt $(ARGS)

## The kernel's mm selftests and stress-ng, on stock and under latr
test-upstream:
	@lab/add $(UPSTREAM_PACKAGES)
	@lab/enter pytest --kernels "$(KERNELS)" tests/slow/upstream.py $(ARGS)

## Every workload with every disturbance, for MINUTES
soak:
	@lab/add $(UPSTREAM_PACKAGES)
	@lab/enter env PYTHONPATH=.:tests/support python3 tests/slow/soak.py \
		--kernels "$(KERNELS)" --minutes $(MINUTES) $(ARGS)

## Random memory calls on stock and under latr, for SEEDS
test-differential:
	@lab/enter env PYTHONPATH=.:tests/support python3 -u tests/slow/many_seeds.py \
		--kernels "$(KERNELS)" --seeds $(SEEDS) $(ARGS)

## Greedy processes against the budget
test-limits:
	@lab/enter pytest --kernels "$(KERNELS)" -rP tests/slow/limits.py $(ARGS)

## Count the instructions that cgroup rules add to a call
test-scope-cost:
	@lab/enter pytest --kernels "$(KERNELS)" -rP tests/slow/scope_cost.py $(ARGS)

## Property tests of sysfs and of the configuration file
test-parsers:
	@lab/add python3-hypothesis
	@lab/enter pytest --kernels "$(KERNELS)" tests/slow/config_parser.py \
		tests/slow/module_parsers.py $(ARGS)

## Measure how often each coherence check notices that its guard is gone
test-guards:
	@lab/enter pytest -n $(JOBS) --kernels "$(KERNELS)" tests/slow/guards.py $(ARGS)

## The saving and verify under KVM's paravirtual flush, and under its imitation of Hyper-V
test-kvm:
	@lab/enter pytest --kernels "$(KERNELS)" -rP tests/slow/kvm.py tests/slow/hyperv.py $(ARGS)

## latrctl top, with bpftrace
test-top:
	@lab/add bpftrace lld $(BENCH_PACKAGES)
	@lab/enter pytest --kernels "$(KERNELS)" -rP tests/slow/top.py tests/slow/predictions.py $(ARGS)

## latrctl tune, twenty times on a program that has nothing to gain
test-tune:
	@lab/enter pytest -rP tests/slow/tuning.py $(ARGS)

## The benchmark for hardware, inside a guest
test-bench:
	@lab/add $(BENCH_PACKAGES)
	@lab/enter pytest tests/slow/bench_on_hardware.py $(ARGS)

## Build and install the packages
test-deb:
	@lab/add $(DEB_PACKAGES)
	@lab/deb-trees
	@lab/enter pytest tests/slow/packages.py $(ARGS)

.PHONY: demo bench bench-page check lint test model test-debug test-rt test-upstream soak
.PHONY: test-differential test-tune man
.PHONY: test-limits test-scope-cost test-parsers test-guards test-kvm test-top test-bench test-deb
