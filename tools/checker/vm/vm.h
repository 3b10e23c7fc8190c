/* SPDX-License-Identifier: GPL-2.0 */
/* Run verify in a throwaway QEMU guest, whose process 1 is this program. */
#ifndef CHECKER_VM_H
#define CHECKER_VM_H

#include "examine/examine.h"

/* The guest's files, in which the host hands it its work. */
#define INIT_PATH	"/latrctl-verify-init"
#define LIBRARIES_PATH	"/libraries"
#define REQUEST_PATH	"/request"
#define MODULE_PATH	"/latr.ko"
#define PARAMETERS_PATH	"/parameters"

/**
 * struct guest_choice - what to boot
 * @image: NULL for the running kernel's own
 * @module: NULL for the one near @latrctl, or else the installed one
 * @parameters: the module's
 * @latrctl: the path of the latrctl that the user ran
 */
struct guest_choice {
	const char *image, *module;
	const char *parameters;
	const char *latrctl;
};

/* host.c */
void examine_in_guest(const struct request *request, const struct guest_choice *choice);

/* guest.c */
_Noreturn void be_guest_init(void);

/* files.c. Every failure exits. */
const char *path_of_file(int file);
const char *find_qemu(void);
const char *find_image(const char *named);
const char *find_module(const char *named, const char *latrctl);
struct kmod_module *open_module(const char *path);

/* initramfs.c */
int pack_initramfs(const struct request *request, const char *module, const char *parameters);

#endif /* CHECKER_VM_H */
