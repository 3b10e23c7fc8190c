/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Build a JSON document with json-c, and print it.
 *
 * Each json_add_*() adds a member called @key to the object @parent or, if @key is NULL, appends
 * to the array @parent. With no @parent, json_add_object() starts a document.
 */
#ifndef LATRCTL_JSON_H
#define LATRCTL_JSON_H

#include <json-c/json.h>

#include "util/util.h"

struct json_object *json_add_object(struct json_object *parent, const char *key);
struct json_object *json_add_array(struct json_object *parent, const char *key);
void json_add_null(struct json_object *parent, const char *key);
void json_add_bool(struct json_object *parent, const char *key, bool value);
void json_add_count(struct json_object *parent, const char *key, unsigned long long value);
void json_add_number(struct json_object *parent, const char *key, const char *format, double value);
void json_add_text(struct json_object *parent, const char *key, const char *text);
void json_add_texts(struct json_object *parent, const char *key, char **texts);
void json_add_words(struct json_object *parent, const char *key, const char *list);
void print_json(struct json_object *document, int flags);

#endif /* LATRCTL_JSON_H */
