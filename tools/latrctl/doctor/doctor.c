// SPDX-License-Identifier: GPL-2.0
/* latrctl doctor: gather the facts, and print every finding. */
#include "doctor/doctor.h"
#include "doctor/kernel.h"
#include "doctor/machine.h"
#include "doctor/module.h"
#include "doctor/patient.h"
#include "doctor/report.h"
#include "doctor/signing.h"
#include "util/util.h"

static int run_doctor(int argc, char **argv)
{
	bool json = parse_json_only(argc, argv);
	struct patient patient = admit();

	begin_report(json);
	examine_kernel(&patient);
	examine_signing(&patient);
	examine_machine(&patient);
	examine_module(&patient);
	return end_report() ? EXIT_OK : EXIT_FAILED;
}

const struct command doctor_command = {
	.name = "doctor",
	.arguments = "[--json]",
	.run = run_doctor,
	.summary = "Check whether latr can work here, and say what to do if not",
	.details = "It changes nothing, and needs neither root nor the module. It exits with 0 if\n"
		   "latr can be enabled, warnings or not, and with 1 if a check fails.\n",
};
