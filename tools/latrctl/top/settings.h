/* SPDX-License-Identifier: GPL-2.0 */
/* How latr is set up at this moment, as far as that decides what it would remove. */
#ifndef LATRCTL_TOP_SETTINGS_H
#define LATRCTL_TOP_SETTINGS_H

#include "module/module.h"

enum latr_state { LATR_ABSENT, LATR_OFF, LATR_ON };

/* The most that latr takes. Without the module, its defaults. */
struct limits {
	unsigned long long purge_bytes, unmap_bytes;
};

struct settings {
	enum latr_state state;
	struct limits limits;
	bool lazy_at_any_cost;		/* the policy is `always` */
	struct scope scope;		/* the operator's; those of leases cannot be read */
	struct features on, unsupported;
};

unsigned long long module_number(const char *name);
const struct settings *current_settings(void);

#endif /* LATRCTL_TOP_SETTINGS_H */
