// SPDX-License-Identifier: GPL-2.0
#include "base/latr.h"

#define CREATE_TRACE_POINTS
#include "base/trace.h"
