#!/bin/sh
# SPDX-License-Identifier: GPL-2.0
# Usage: check-calls.sh OBJDUMP OBJECT...
#
# With IBT, an indirect call to a function that we looked up by name can kill
# the kernel, and only a test that makes that very call under Bochs shows it. So
# fail the build on any indirect branch, except the kernel's paravirt calls and
# those in files whose function pointers are all ours or the kernel's own.
objdump=$1
shift
status=0
for object; do
	case /$object in
	*/base/latr.o | */hooks/engine.o | */hooks/escort.o | */state_ring.o) continue ;;
	*/core/part.o | */core/mm_record.o | */core/selftest.o | */core/drain.o) continue ;;
	*/compat/cgroup.o | */control/sysfs.o | */control/debugfs.o) continue ;;
	esac
	listing=$("$objdump" -dr --no-show-raw-insn "$object") || exit 1
	printf '%s\n' "$listing" | awk -v object="$object" '
		function report() {
			print object ": indirect branch in " symbol " use latr_call()"
			found = 1
		}
		suspect && !/pv_ops/ { report() }
		{ suspect = /\t(notrack )?(call|jmp)q? +\*/ }
		/__x86_indirect_/ { report() }
		/>:$/ { symbol = $2 }
		END { if (suspect) report(); exit found }
	' >&2 || status=1
done
exit $status
