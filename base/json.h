// Checked access to json-c. Its own getters coerce, and some abort on the wrong type.
//
// Constructors and parsers give a reference; getters lend; setters take the value's reference.
// Getters accept NULL and any type, and give NULL, 0 or false when the value is not as asked.
// Every string that is set here is repaired to valid UTF-8.
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "base/error.h"

static inline void json_drop(json_object **slot) {
    json_object_put(*slot);
    *slot = NULL;
}
#define auto_json __attribute__((cleanup(json_drop))) json_object

bool json_is_object(json_object *value);
bool json_is_array(json_object *value);
bool json_is_string(json_object *value);

// A string that holds a NUL is not text.
const char *json_as_text(json_object *value);

json_object *json_get(json_object *object, const char *key);
const char *json_get_text(json_object *object, const char *key);
const char *json_get_text_or(json_object *object, const char *key, const char *fallback);
bool json_get_bool(json_object *object, const char *key);
int64_t json_get_int(json_object *object, const char *key);
double json_get_number(json_object *object, const char *key);

size_t json_length(json_object *array);
json_object *json_at(json_object *array, size_t index);

// Loop over an array's items and an object's members. Anything else has none.
#define json_each(item, array)                                                     \
    for (struct {                                                                  \
             json_object *in;                                                      \
             size_t at;                                                            \
         } item##_loop = { (array), 0 };                                           \
         item##_loop.in; item##_loop.in = NULL)                                    \
        for (json_object * (item); item##_loop.at < json_length(item##_loop.in) && \
                                   ((item) = json_at(item##_loop.in, item##_loop.at++), true);)
#define json_each_member(member, object)                                   \
    for (struct lh_entry * (member) = json_first_member(object); (member); \
         (member) = (member)->next)
struct lh_entry *json_first_member(json_object *object);
const char *json_member_key(const struct lh_entry *member);
json_object *json_member_value(const struct lh_entry *member);

json_object *json_new_object(void);
json_object *json_new_array(void);
json_object *json_new_bytes(const char *data, size_t length);

void json_set(json_object *object, const char *key, json_object *value);
void json_set_text(json_object *object, const char *key, const char *text); // NULL sets nothing
void json_set_format(json_object *object, const char *key, const char *format, ...) PRINTF(3, 4);
void json_set_bool(json_object *object, const char *key, bool value);
void json_set_int(json_object *object, const char *key, int64_t value);
void json_set_number(json_object *object, const char *key, double value); // to three decimals
void json_set_words(json_object *object, const char *key, const char *const *words);

// Shares another object's value, unless it is NULL.
void json_set_shared(json_object *object, const char *key, json_object *value);

// Shares every member of another object, null ones too.
void json_copy_members(json_object *object, json_object *from);
// Gives a copy that can be changed apart from it, or NULL for NULL.
json_object *json_copy(json_object *value);
// These add an empty container and lend it.
json_object *json_set_object(json_object *object, const char *key);
json_object *json_set_array(json_object *object, const char *key);
json_object *json_ensure_array(json_object *object, const char *key); // unless it is there
json_object *json_push_object(json_object *array);

void json_push(json_object *array, json_object *value);
// Sorts an array by its items as lines of JSON, and so objects by their first field.
void json_sort(json_object *array);
// Shares an item, unless the array has one that is equal.
void json_push_new(json_object *array, json_object *item);
void json_push_text(json_object *array, const char *text);

// Whether two are written alike. Unlike json_object_equal, it takes 1.0 for the 1 that it is stored
// as.
bool json_reads_alike(json_object *one, json_object *other);

// Both lend text that lasts until the value changes or is written again. The first is one line.
// Characters that could steer a terminal are escaped.
const char *json_line(json_object *value);
const char *json_pretty(json_object *value);

enum { JSON_MAX_DEPTH = 32, JSON_MAX_VALUES = 20000 };

// Parses one whole document of at most `max_values` values, after an optional BOM.
// Fails with ERR_TOO_LARGE past a limit, and with ERR_INVALID otherwise.
int json_parse(const char *data, size_t length, size_t max_values, json_object **value,
               struct error *err);

// About how much memory the text takes once it is parsed, if it has no more than JSON_MAX_VALUES.
size_t json_weigh(const char *data, size_t length);
