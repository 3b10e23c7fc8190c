// SPDX-License-Identifier: GPL-2.0
/* The cgroups that this machine has now. Any of them may go while we look. */
#include <dirent.h>
#include <fnmatch.h>
#include <mntent.h>

#include "module/module.h"

/* Where the cgroup2 hierarchy is mounted, or NULL. */
const char *cgroup_mount(void)
{
	static const char *found;
	struct mntent *mount;
	FILE *mounts = found ? NULL : setmntent("/proc/self/mounts", "r");

	if (!mounts)
		return found;
	while ((mount = getmntent(mounts)))
		if (!strcmp(mount->mnt_type, "cgroup2") &&
		    (!found || !strcmp(mount->mnt_dir, USUAL_CGROUP_MOUNT)))
			found = must(strdup(mount->mnt_dir));
	endmntent(mounts);
	return found;
}

static bool has_file(const char *cgroup, const char *file)
{
	return cgroup_mount() && !access(text_of("%s%s/%s", cgroup_mount(), cgroup, file), F_OK);
}

/* A container sees only a subtree. Its top has a type, which the real root lacks. */
bool sees_all_cgroups(void)
{
	return cgroup_mount() && !has_file("/", "cgroup.type");
}

bool cgroup_exists(const char *cgroup)
{
	return has_file(cgroup, "cgroup.procs");
}

static void append(struct cgroups *list, char *cgroup)
{
	list->at = must(reallocarray(list->at, list->count + 1, sizeof(*list->at)));
	list->at[list->count++] = cgroup;
}

static int is_child(const struct dirent *entry)
{
	return entry->d_type == DT_DIR && strcmp(entry->d_name, ".") && strcmp(entry->d_name, "..");
}

/* Adds to @list the children of @parent that @wanted stands for, sorted. */
static void add_children(struct cgroups *list, const char *parent, const char *wanted, bool pattern)
{
	char *directory = text_of("%s%s", cgroup_mount(), parent);
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, is_child, alphasort);

	for (int i = 0; i < count; i++) {
		if (name_fits(wanted, pattern, entries[i]->d_name))
			append(list, text_of("%s/%s", parent[1] ? parent : "", entries[i]->d_name));
		free(entries[i]);
	}
	free(entries);
	free(directory);
}

/* Those that @path names, without the ones below them. cgroup2 must be mounted. */
struct cgroups find_cgroups(struct cgroup_path path)
{
	char *rest = path.text[1] ? must(strdup(path.text + 1)) : NULL, *name;
	struct cgroups found = {}, parents;

	append(&found, "/");
	while ((name = strsep(&rest, "/"))) {
		parents = found;
		found = (struct cgroups){};
		for (size_t i = 0; i < parents.count; i++)
			add_children(&found, parents.at[i], name, path.pattern);
		free(parents.at);
	}
	return found;
}

/* @top and all below it, the shallowest first. */
static struct cgroups subtree(const char *top)
{
	struct cgroups all = {};

	append(&all, must(strdup(top)));
	for (size_t i = 0; i < all.count; i++)
		add_children(&all, all.at[i], "*", true);
	return all;
}

/* One that has the last name of @path, but in another place or case, or with a suffix; or NULL. */
const char *find_similar_cgroup(const char *path)
{
	const char *wanted = strrchr(path, '/') + 1, *as_unit = text_of("%s.s*e", wanted);
	struct cgroups all = subtree("/");

	/* A name such as *.scope says too little. */
	for (size_t i = 1; i < all.count && !strchr("*?[", *wanted); i++) {
		const char *name = strrchr(all.at[i], '/') + 1;

		if (!fnmatch(wanted, name, FNM_NOESCAPE | FNM_CASEFOLD) ||
		    !fnmatch(as_unit, name, FNM_NOESCAPE | FNM_CASEFOLD))
			return all.at[i];
	}
	return NULL;
}

/* In @cgroup and below it. */
size_t count_processes(const char *cgroup)
{
	struct cgroups all = subtree(cgroup);
	size_t count = 0;

	for (size_t i = 0; i < all.count; i++) {
		char *text = read_text_file(text_of("%s%s/cgroup.procs", cgroup_mount(), all.at[i]), NULL);

		for (const char *letter = text ?: ""; *letter; letter++)
			count += *letter == '\n';
		free(text);
	}
	return count;
}

/* The root and a login session hold whatever else is running, too. */
bool is_service(const char *cgroup)
{
	return cgroup && strcmp(cgroup, "/") && fnmatch("*/session-*.scope", cgroup, 0);
}
