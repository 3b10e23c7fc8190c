// SPDX-License-Identifier: GPL-2.0
/* latrctl top: the arguments, the terminal, and the pace of the intervals. */
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/signalfd.h>
#include <sys/timerfd.h>
#include <termios.h>

#include "commands.h"
#include "top/top.h"

/* The alternate screen, with no cursor and no wrapping. */
#define ENTER_SCREEN	"\033[?1049h\033[?25l\033[?7l\033[2J"
#define LEAVE_SCREEN	"\033[?7h\033[?25h\033[?1049l"

struct request {
	struct pace pace;
	struct target filter;
	bool live, stacks;
	const char *folded;
};

enum event { TIME_UP, TRACER_SPOKE, REDRAW, QUIT };

static struct termios saved_terminal;
static bool on_screen, reads_keys;
static int signals, timer;

static void enter_screen(void)
{
	reads_keys = !tcgetattr(STDIN_FILENO, &saved_terminal);
	if (reads_keys) {
		struct termios keys = saved_terminal;

		keys.c_lflag &= ~(ICANON | ECHO);
		keys.c_cc[VMIN] = 1;
		tcsetattr(STDIN_FILENO, TCSANOW, &keys);
	}
	fputs(ENTER_SCREEN, stdout);
	on_screen = true;
}

static void leave_screen(void)
{
	if (!on_screen)
		return;
	fputs(LEAVE_SCREEN, stdout);
	fflush(stdout);
	if (reads_keys)
		tcsetattr(STDIN_FILENO, TCSANOW, &saved_terminal);
	on_screen = false;
}

/* Leaving the screen would wipe an error from it, so errors wait in a buffer until then. */
static void prepare_screen(void)
{
	static char held_errors[BUFSIZ], frame[1 << 16];

	setvbuf(stderr, held_errors, _IOFBF, sizeof(held_errors));
	setvbuf(stdout, frame, _IOFBF, sizeof(frame));
	atexit(leave_screen);
}

static void catch_signals(void)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGWINCH };
	sigset_t set;

	sigemptyset(&set);
	for (size_t i = 0; i < ARRAY_SIZE(caught); i++)
		sigaddset(&set, caught[i]);
	watch_signals(&set);
	signals = signalfd(-1, &set, SFD_CLOEXEC);
	timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
	if (signals < 0 || timer < 0)
		die(EXIT_FAILED, "cannot wait for signals or time: %m");
}

static enum event take_signal(void)
{
	struct signalfd_siginfo info;
	bool was_on_screen = on_screen;

	if (read(signals, &info, sizeof(info)) < 0 || info.ssi_signo == SIGWINCH)
		return REDRAW;
	if (info.ssi_signo != SIGTSTP)
		return QUIT;
	leave_screen();
	raise(SIGSTOP);
	if (was_on_screen)
		enter_screen();
	return REDRAW;
}

static enum event next_event(void)
{
	struct pollfd sources[] = {
		{ .fd = signals, .events = POLLIN },
		{ .fd = reads_keys ? STDIN_FILENO : -1, .events = POLLIN },
		{ .fd = tracer_descriptor(), .events = POLLIN },
		{ .fd = timer, .events = POLLIN },
	};
	unsigned long long expiries;
	char key;

	if (poll(sources, ARRAY_SIZE(sources), -1) < 0)
		return REDRAW;
	if (sources[0].revents)
		return take_signal();
	if (sources[1].revents)
		return read(STDIN_FILENO, &key, 1) < 1 || key == 'q' || key == 'Q' ? QUIT : REDRAW;
	if (sources[2].revents)
		return TRACER_SPOKE;
	return read(timer, &expiries, sizeof(expiries)) < 0 ? REDRAW : TIME_UP;
}

static unsigned long long growth(unsigned long long now, unsigned long long *last)
{
	unsigned long long before = *last;

	*last = now;
	return *last >= before ? *last - before : *last;
}

static void take_survey(struct survey *survey)
{
	char *all_faults = read_field("/proc/vmstat", "pgfault ");
	static unsigned long long avoided, sent, faults;

	clear_survey(survey);
	survey->settings = current_settings();
	survey->latr_avoided = growth(module_number("stats/ipis_avoided"), &avoided);
	survey->latr_sent = growth(module_number("stats/ipis_sent"), &sent);
	survey->faults = growth(strtoull(all_faults ?: "0", NULL, 10), &faults);
	free(all_faults);
	tracer_collect(survey);
}

static void show(const struct request *request, const struct survey *survey)
{
	struct page page = { .live = request->live };
	struct winsize size = {};

	if (request->live && !on_screen)
		enter_screen();
	ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
	page.rows_left = size.ws_row ?: 24;
	page.columns = size.ws_col ?: request->live ? LINE_WIDTH : 0;
	if (request->pace.json)
		print_survey_json(survey);
	else
		print_survey(survey, &page);
	if (!request->pace.json && !request->live && request->pace.count > 1)
		putchar('\n');
	flush_output();
}

static struct request parse_request(int argc, char **argv)
{
	enum { CGROUP_OPTION = 256, PID_OPTION, STACKS, FOLDED };
	static const struct option names[] = {
		PACE_OPTIONS,
		{ "cgroup", required_argument, NULL, CGROUP_OPTION },
		{ "pid", required_argument, NULL, PID_OPTION },
		{ "stacks", no_argument, NULL, STACKS },
		{ "folded", required_argument, NULL, FOLDED },
		{}
	};
	const char *terminal = getenv("TERM");
	struct request request = { .filter = { WHOLE_SYSTEM } };
	int option;

	while ((option = next_option(argc, argv, PACE_LETTERS, names)) != -1) {
		if (option < CGROUP_OPTION)
			take_pace_option(&request.pace, option, optarg);
		else if (option == STACKS)
			request.stacks = true;
		else if (option == FOLDED)
			request.folded = optarg;
		else if (request.filter.kind != WHOLE_SYSTEM)
			die(EXIT_USAGE, "top takes only one --cgroup or --pid; name a common parent");
		else
			request.filter = option == PID_OPTION ? parse_pid(optarg) : parse_cgroup(optarg);
	}
	take_pace_arguments(&request.pace, argc, argv);

	request.live = !request.pace.json && !request.pace.count && isatty(STDOUT_FILENO) &&
		       !(terminal && !strcmp(terminal, "dumb"));
	request.pace.interval = request.pace.interval ?: request.live ? 1 : 2;
	request.pace.count = request.pace.count ?: 1;
	return request;
}

/* Starts the tracer afresh, and with it an interval. Returns false if we were told to quit first. */
static bool begin_tracing(const struct request *request)
{
	struct timespec interval = timespec_of(request->pace.interval);
	struct survey unused = {};
	enum event event;

	tracer_stop();
	tracer_start(current_settings(), request->filter.pid, request->stacks || request->folded);
	do {
		event = next_event();
		if (event == QUIT)
			return false;
	} while (event != TRACER_SPOKE);
	tracer_listen();

	/* Drop what was counted while only some probes were attached. */
	take_survey(&unused);
	clear_survey(&unused);
	timerfd_settime(timer, 0, &(struct itimerspec){ interval, interval }, NULL);
	return true;
}

static int run_top(int argc, char **argv)
{
	struct request request = parse_request(argc, argv);
	struct survey survey = { .filter = request.filter };
	enum event event = REDRAW;
	unsigned long shown = 0;
	struct buffer folded;

	if (geteuid())
		die(EXIT_NOT_ROOT, "only root can trace shootdowns; try again with sudo");
	require_target(&request.filter);
	if (request.folded)
		require_writable(request.folded);
	open_buffer(&folded);
	atexit(tracer_stop);
	catch_signals();
	if (request.live) {
		prepare_screen();
		notice("starting bpftrace");
		fflush(stderr);
	}
	if (!begin_tracing(&request))
		die(EXIT_FAILED, "interrupted before tracing began");
	if (!request.live)
		notice("tracing for %g s; Ctrl-C ends it early",
		       request.pace.interval * request.pace.count);

	while (request.live || (shown < request.pace.count && event != QUIT)) {
		if (event == TIME_UP && !tracer_suits(survey.settings) && !begin_tracing(&request))
			break;
		event = next_event();
		if (event == QUIT && request.live)
			break;
		if (event == TRACER_SPOKE) {
			tracer_listen();
		} else if (event != REDRAW) {
			take_survey(&survey);
			show(&request, &survey);
			shown++;
			if (request.folded)
				fold_stacks(folded.file, &survey);
		} else if (on_screen) {
			show(&request, &survey);
		}
	}
	clear_survey(&survey);
	if (request.folded)
		save_file(request.folded, close_buffer(&folded));
	return EXIT_OK;
}

const struct command top_command = {
	.name = "top",
	.arguments = "[--json] [--stacks] [--cgroup PATH | --pid PID] [INTERVAL [COUNT]]",
	.run = run_top,
	.summary = "Show TLB shootdowns by process and cause, with or without latr",
	.details = "In a terminal it is live, with an INTERVAL of 1 second, until you press q.\n"
		   "With --json, a COUNT or no terminal, it prints COUNT reports (default 1) of\n"
		   "INTERVAL seconds (default 2). It needs root and bpftrace, but not the module.\n"
		   "\n"
		   "  -j, --json              One JSON object for each interval\n"
		   "  -i, --interval SECONDS  The same as INTERVAL\n"
		   "  -c, --count N           The same as COUNT\n"
		   "  --cgroup PATH           Only this cgroup and those below it\n"
		   "  --pid PID               Only this process and its descendants\n"
		   "  --stacks                Also the program's call stacks, and the mappings\n"
		   "  --folded FILE           The same, and write them out for a flame graph\n",
};
