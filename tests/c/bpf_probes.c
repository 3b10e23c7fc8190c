// SPDX-License-Identifier: GPL-2.0
/*
 * Usage: bpf_probes KIND[,KIND]... COMMAND... <FUNCTIONS
 *
 * Attach a BPF program of each KIND (fentry, fexit or fmod_ret) to each kernel function that
 * standard input names, and run COMMAND. Then print a line "KIND FUNCTION CALLS" for each, and
 * exit as COMMAND did. An fmod_ret program ends every call with EPERM.
 *
 * A function gets no line if BPF has no use for it: it is not in the kernel's BTF, or has a
 * prototype that the verifier refuses, such as one that returns a structure.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "program.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define MOST_FUNCTIONS		256

static const struct kind {
	const char *name;
	enum bpf_attach_type type;
	int result;
} kinds[] = {
	{ "fentry", BPF_TRACE_FENTRY, 0 },
	{ "fexit", BPF_TRACE_FEXIT, 0 },
	{ "fmod_ret", BPF_MODIFY_RETURN, -EPERM },
};

static struct function {
	char name[128];
	unsigned int btf_id;
} functions[MOST_FUNCTIONS];
static unsigned int nr_functions;

static int bpf(enum bpf_cmd command, union bpf_attr *request, const char *subject)
{
	return must(syscall(SYS_bpf, command, request, sizeof(*request)), subject);
}

/* The bytes that follow a type's header. */
static size_t tail_of(const struct btf_type *type)
{
	switch (BTF_INFO_KIND(type->info)) {
	case BTF_KIND_INT:
	case BTF_KIND_VAR:
	case BTF_KIND_DECL_TAG:
		return sizeof(uint32_t);
	case BTF_KIND_ARRAY:
		return sizeof(struct btf_array);
	case BTF_KIND_ENUM:
	case BTF_KIND_FUNC_PROTO:
		return BTF_INFO_VLEN(type->info) * sizeof(struct btf_param);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_DATASEC:
	case BTF_KIND_ENUM64:
		return BTF_INFO_VLEN(type->info) * sizeof(struct btf_member);
	default:
		return 0;
	}
}

static void find_btf_ids(void)
{
	static uint32_t btf[8 << 20];
	const struct btf_header *header = (void *)btf;
	FILE *file = fopen("/sys/kernel/btf/vmlinux", "r");
	const char *start, *next, *names;

	if (!file || !fread(btf, 1, sizeof(btf), file) || !feof(file))
		err(2, "cannot read the kernel's BTF");
	start = (char *)btf + header->hdr_len + header->type_off;
	names = (char *)btf + header->hdr_len + header->str_off;
	next = start;
	for (unsigned int id = 1; next < start + header->type_len; id++) {
		const struct btf_type *type = (void *)next;
		const char *name = names + type->name_off;

		next += sizeof(*type) + tail_of(type);
		if (BTF_INFO_KIND(type->info) != BTF_KIND_FUNC)
			continue;
		for (unsigned int i = 0; i < nr_functions; i++)
			if (*name == *functions[i].name && !strcmp(name, functions[i].name))
				functions[i].btf_id = id;
	}
}

/* The program adds 1 to the word @slot of the map @counts. It stays until we exit. */
static bool attach(const struct kind *kind, const struct function *function, int counts, int slot)
{
	const struct bpf_insn code[] = {
		{ .code = BPF_LD | BPF_DW | BPF_IMM, .dst_reg = 1, .src_reg = BPF_PSEUDO_MAP_VALUE,
		  .imm = counts },
		{ .imm = slot * sizeof(uint64_t) },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 2, .imm = 1 },
		{ .code = BPF_STX | BPF_DW | BPF_ATOMIC, .dst_reg = 1, .src_reg = 2, .imm = BPF_ADD },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = kind->result },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	static union bpf_attr load, link;
	long program;

	load.prog_type = BPF_PROG_TYPE_TRACING;
	load.insn_cnt = ARRAY_SIZE(code);
	load.insns = (uintptr_t)code;
	load.license = (uintptr_t)"GPL";
	load.expected_attach_type = kind->type;
	load.attach_btf_id = function->btf_id;
	program = syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	if (program < 0 && errno == EINVAL)
		return false;
	link.raw_tracepoint.prog_fd = must(program, function->name);
	bpf(BPF_RAW_TRACEPOINT_OPEN, &link, function->name);
	return true;
}

int main(int argc, char **argv)
{
	static uint64_t calls[ARRAY_SIZE(kinds)][MOST_FUNCTIONS];
	static bool attached[ARRAY_SIZE(kinds)][MOST_FUNCTIONS];
	static union bpf_attr create, lookup;
	uint32_t key = 0;
	int status;

	if (argc < 3)
		errx(2, "usage: bpf_probes KIND[,KIND]... COMMAND... <FUNCTIONS");
	while (nr_functions < MOST_FUNCTIONS && scanf("%127s", functions[nr_functions].name) == 1)
		nr_functions++;
	find_btf_ids();

	create.map_type = BPF_MAP_TYPE_ARRAY;
	create.key_size = sizeof(key);
	create.value_size = sizeof(calls);
	create.max_entries = 1;
	lookup.map_fd = bpf(BPF_MAP_CREATE, &create, "map");
	lookup.key = (uintptr_t)&key;
	lookup.value = (uintptr_t)calls;

	for (unsigned int k = 0; k < ARRAY_SIZE(kinds); k++)
		for (unsigned int i = 0; i < nr_functions; i++)
			if (strstr(argv[1], kinds[k].name) && functions[i].btf_id)
				attached[k][i] = attach(&kinds[k], &functions[i], lookup.map_fd,
							k * MOST_FUNCTIONS + i);

	if (!must(fork(), "fork")) {
		execvp(argv[2], argv + 2);
		err(2, "%s", argv[2]);
	}
	must(wait(&status), "wait");

	bpf(BPF_MAP_LOOKUP_ELEM, &lookup, "lookup");
	for (unsigned int k = 0; k < ARRAY_SIZE(kinds); k++)
		for (unsigned int i = 0; i < nr_functions; i++)
			if (attached[k][i])
				printf("%s %s %ju\n", kinds[k].name, functions[i].name, (uintmax_t)calls[k][i]);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 2;
}
