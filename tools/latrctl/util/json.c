// SPDX-License-Identifier: GPL-2.0
/* Build a JSON document with json-c, and print it. */
#include <math.h>

#include "util/json.h"

static struct json_object *add(struct json_object *parent, const char *key, struct json_object *value)
{
	if (parent && (key ? json_object_object_add(parent, key, value) :
			     json_object_array_add(parent, value)))
		must(NULL);
	return value;
}

struct json_object *json_add_object(struct json_object *parent, const char *key)
{
	return add(parent, key, must(json_object_new_object()));
}

struct json_object *json_add_array(struct json_object *parent, const char *key)
{
	return add(parent, key, must(json_object_new_array()));
}

void json_add_null(struct json_object *parent, const char *key)
{
	add(parent, key, NULL);
}

void json_add_bool(struct json_object *parent, const char *key, bool value)
{
	add(parent, key, must(json_object_new_boolean(value)));
}

void json_add_count(struct json_object *parent, const char *key, unsigned long long value)
{
	add(parent, key, must(json_object_new_uint64(value)));
}

/* With the digits that @format gives, such as "%.3f". Null if @value is not finite. */
void json_add_number(struct json_object *parent, const char *key, const char *format, double value)
{
	char *digits = text_of(format, value);

	add(parent, key, isfinite(value) ? must(json_object_new_double_s(value, digits)) : NULL);
	free(digits);
}

/* Any bytes will do. Null if @text is NULL. */
void json_add_text(struct json_object *parent, const char *key, const char *text)
{
	add(parent, key, text ? must(json_object_new_string(text)) : NULL);
}

/* An array. @texts ends with NULL, or is NULL. */
void json_add_texts(struct json_object *parent, const char *key, char **texts)
{
	struct json_object *array = json_add_array(parent, key);

	while (texts && *texts)
		json_add_text(array, NULL, *texts++);
}

/* An array of what commas and spaces divide in @list, which may be NULL. */
void json_add_words(struct json_object *parent, const char *key, const char *list)
{
	struct json_object *array = json_add_array(parent, key);

	for (char *word = strtok(text_of("%s", list ?: ""), ", "); word; word = strtok(NULL, ", "))
		json_add_text(array, NULL, word);
}

/*
 * Prints @document and frees it. @flags is 0 for one line, or JSON_C_TO_STRING_PRETTY.
 *
 * json-c escapes only ASCII's controls, and copies every other byte of a string. So we escape
 * the other controls, which a terminal would obey, and replace what is not UTF-8 by U+FFFD.
 */
void print_json(struct json_object *document, int flags)
{
	const char *text;
	int length;

	flags |= JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
	text = must((char *)json_object_to_json_string_ext(document, flags));
	for (; *text; text += length) {
		int code = decode_utf8(text, &length);

		if (code != '\n' && is_control(code))
			printf("\\u%04x", code == NOT_UTF8 ? 0xfffd : code);
		else
			fwrite(text, 1, length, stdout);
	}
	putchar('\n');
	json_object_put(document);
}
