# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=bash
# Where the lab keeps its Debian trees. Sourced by setup and enter.
: "${LATR_CACHE:=${XDG_CACHE_HOME:-${HOME:-/root}/.cache}/latr}"
