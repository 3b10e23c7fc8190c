// SPDX-License-Identifier: GPL-2.0
/*
 * latr-check: the program behind `latrctl verify`. It runs coherence checks, here or in a guest.
 *
 * A file includes headers of its own folder and of those below it, and latrctl's util/ and module/.
 *
 *   vm/         The same run as examine/, in a QEMU guest
 *   examine/    One run on this kernel, with a process for each check
 *   findings/   What was asked and what was found, and the report
 *   checks/     The checks, by the rule or the feature that they are about
 *   harness/    What the checks are written with. tests/c/coherence links it, and them, too
 */
#include <sys/prctl.h>

#include "verify.h"
#include "vm/vm.h"

#define DEFAULT_SECONDS 50

enum { VM = 256, FEATURE_LIST, LIST, ONLY, SECONDS, DIRECTORY, KERNEL, MODULE, PARAMETER };

struct options {
	bool json, vm, list;
	struct features features;
	struct request request;
	struct guest_choice guest;
};

static void copy_value(char *to, size_t size, const char *option)
{
	if (!*optarg || strlen(optarg) >= size)
		die(EXIT_USAGE, "%s takes 1 to %zu characters", option, size - 1);
	snprintf(to, size, "%s", optarg);
}

static void take_option(struct options *options, int option)
{
	struct request *request = &options->request;

	switch (option) {
	case 'j':
		options->json = true;
		break;
	case VM:
		options->vm = true;
		break;
	case FEATURE_LIST:
		parse_features_option(&options->features, optarg);
		break;
	case LIST:
		options->list = true;
		break;
	case ONLY:
		if (request->nr_patterns == MAX_PATTERNS)
			die(EXIT_USAGE, "--only may be given at most %d times", MAX_PATTERNS);
		copy_value(request->patterns[request->nr_patterns++], sizeof(*request->patterns), "--only");
		break;
	case SECONDS:
		request->seconds = parse_seconds("--seconds", optarg);
		break;
	case DIRECTORY:
		copy_value(request->directory, sizeof(request->directory), "--directory");
		break;
	case KERNEL:
		options->guest.image = optarg;
		break;
	case MODULE:
		options->guest.module = optarg;
		break;
	case PARAMETER:
		if (*optarg == '=' || !strchr(optarg, '='))
			die(EXIT_USAGE, "--parameter takes NAME=VALUE, such as allow_untested=1, not '%s'",
			    optarg);
		options->guest.parameters = text_of("%s %s", options->guest.parameters, optarg);
		break;
	}
}

static void parse(struct options *options, int argc, char **argv)
{
	static const struct option names[] = {
		{ "json", no_argument, NULL, 'j' },
		{ "vm", no_argument, NULL, VM },
		{ "features", required_argument, NULL, FEATURE_LIST },
		{ "list", no_argument, NULL, LIST },
		{ "only", required_argument, NULL, ONLY },
		{ "seconds", required_argument, NULL, SECONDS },
		{ "directory", required_argument, NULL, DIRECTORY },
		{ "kernel", required_argument, NULL, KERNEL },
		{ "module", required_argument, NULL, MODULE },
		{ "parameter", required_argument, NULL, PARAMETER },
		{}
	};
	const struct guest_choice *guest = &options->guest;
	int option;

	while ((option = next_option(argc, argv, "j", names)) != -1)
		take_option(options, option);
	no_more_arguments(argc, argv);
	if (!options->vm && (guest->image || guest->module || *guest->parameters))
		die(EXIT_USAGE, "--kernel, --module and --parameter are for --vm");
	if (options->vm && *options->request.directory)
		die(EXIT_USAGE, "the guest of --vm has no disk, and so no --directory");
	if (options->list && options->json)
		die(EXIT_USAGE, "--list has no --json");
}

static int verify(const char *latrctl, int argc, char **argv)
{
	struct options options = {
		.request.seconds = DEFAULT_SECONDS,
		.guest = { .latrctl = latrctl, .parameters = "" },
	};
	int signal_number = 0;
	const char *summary;

	parse(&options, argc, argv);
	choose_features(&options.request, &options.features);
	begin_findings(&options.request);
	if (options.list) {
		for_each_check(check)
			puts(check->test->name);
		return EXIT_OK;
	}
	if (options.vm)
		examine_in_guest(&options.request, &options.guest);
	else
		signal_number = examine(&options.request);
	clear_progress();
	if (options.json)
		print_findings_as_json();
	else
		print_findings();
	if (signal_number) {
		fflush(stdout);
		die_of(signal_number);
	}
	return conclude(&summary) == ALL_PASSED ? EXIT_OK : EXIT_FAILED;
}

/* latrctl replaces itself with this program, and leaves its own path in argv[0]. */
static void require_own_latrctl(const char *latrctl)
{
	const char *version = getenv(VERSION_VARIABLE);

	if (!version)
		die(EXIT_USAGE, "only `latrctl verify` starts " CHECKER);
	if (strcmp(version, VERSION))
		die(EXIT_FAILED, "%s is version %s, but its checker %s is " VERSION "; " CHECKER_CURE,
		    latrctl, version, realpath("/proc/self/exe", NULL));
	/* So that `killall latrctl` ends a run. */
	prctl(PR_SET_NAME, "latrctl");
}

int main(int argc, char **argv)
{
	static const struct command *const commands[] = { &verify_command, NULL };
	int status;

	if (argc && !strcmp(argv[0], WORKER_NAME))
		be_worker(argc, argv);
	if (argc && !strcmp(argv[0], INIT_PATH))
		be_guest_init();
	require_own_latrctl(argv[0]);
	offer_commands(commands);
	choose_command(verify_command.name);
	status = verify(argv[0], argc - 1, argv + 1);
	flush_output();
	return status;
}
