#include "base/json.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "base/utf8.h"

bool json_is_object(json_object *value) {
    return json_object_is_type(value, json_type_object);
}

bool json_is_array(json_object *value) {
    return json_object_is_type(value, json_type_array);
}

bool json_is_string(json_object *value) {
    return json_object_is_type(value, json_type_string);
}

const char *json_as_text(json_object *value) {
    if (!json_is_string(value))
        return NULL;
    const char *text = json_object_get_string(value);
    return strlen(text) == (size_t)json_object_get_string_len(value) ? text : NULL;
}

json_object *json_get(json_object *object, const char *key) {
    return json_is_object(object) ? json_object_object_get(object, key) : NULL;
}

const char *json_get_text(json_object *object, const char *key) {
    return json_as_text(json_get(object, key));
}

const char *json_get_text_or(json_object *object, const char *key, const char *fallback) {
    const char *text = json_get_text(object, key);
    return text ? text : fallback;
}

bool json_get_bool(json_object *object, const char *key) {
    json_object *value = json_get(object, key);
    return json_object_is_type(value, json_type_boolean) && json_object_get_boolean(value);
}

int64_t json_get_int(json_object *object, const char *key) {
    json_object *value = json_get(object, key);
    return json_object_is_type(value, json_type_int) ? json_object_get_int64(value) : 0;
}

double json_get_number(json_object *object, const char *key) {
    json_object *value = json_get(object, key);
    return json_object_is_type(value, json_type_double) ? json_object_get_double(value)
                                                        : (double)json_get_int(object, key);
}

size_t json_length(json_object *array) {
    return json_is_array(array) ? json_object_array_length(array) : 0;
}

json_object *json_at(json_object *array, size_t index) {
    return index < json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

struct lh_entry *json_first_member(json_object *object) {
    return json_is_object(object) ? json_object_get_object(object)->head : NULL;
}

const char *json_member_key(const struct lh_entry *member) {
    return lh_entry_k(member);
}

json_object *json_member_value(const struct lh_entry *member) {
    return lh_entry_v(member);
}

json_object *json_new_object(void) {
    return must(json_object_new_object());
}

json_object *json_new_array(void) {
    return must(json_object_new_array());
}

json_object *json_new_bytes(const char *data, size_t length) {
    if (utf8_is_valid(data, length))
        return must(json_object_new_string_len(length ? data : "", (int)length));
    auto_buf repaired = { 0 };
    utf8_add_repaired(&repaired, data, length);
    return must(json_object_new_string_len(repaired.data, (int)repaired.length));
}

void json_set(json_object *object, const char *key, json_object *value) {
    auto_buf repaired = { 0 };
    if (!utf8_is_valid(key, strlen(key))) {
        utf8_add_repaired(&repaired, key, strlen(key));
        key = repaired.data;
    }
    if (json_object_object_add(object, key, value) != 0)
        must(NULL);
}

void json_set_text(json_object *object, const char *key, const char *text) {
    if (text)
        json_set(object, key, json_new_bytes(text, strlen(text)));
}

void json_set_format(json_object *object, const char *key, const char *format, ...) {
    va_list values;
    va_start(values, format);
    auto_free char *text = xvformat(format, values);
    va_end(values);
    json_set_text(object, key, text);
}

void json_set_bool(json_object *object, const char *key, bool value) {
    json_set(object, key, must(json_object_new_boolean(value)));
}

void json_set_int(json_object *object, const char *key, int64_t value) {
    json_set(object, key, must(json_object_new_int64(value)));
}

void json_set_number(json_object *object, const char *key, double value) {
    auto_free char *text = xformat("%.3f", value);
    char *last = text + strlen(text) - 1;
    while (*last == '0')
        *last-- = '\0';
    if (*last == '.')
        *last = '\0';
    json_set(object, key, must(json_object_new_double_s(value, text)));
}

void json_set_words(json_object *object, const char *key, const char *const *words) {
    json_object *array = json_set_array(object, key);
    for (; words && *words; words++)
        json_push_text(array, *words);
}

void json_set_shared(json_object *object, const char *key, json_object *value) {
    if (value)
        json_set(object, key, json_object_get(value));
}

json_object *json_set_object(json_object *object, const char *key) {
    json_object *child = json_new_object();
    json_set(object, key, child);
    return child;
}

json_object *json_set_array(json_object *object, const char *key) {
    json_object *child = json_new_array();
    json_set(object, key, child);
    return child;
}

json_object *json_ensure_array(json_object *object, const char *key) {
    json_object *array = json_get(object, key);
    return array ? array : json_set_array(object, key);
}

json_object *json_push_object(json_object *array) {
    json_object *child = json_new_object();
    json_push(array, child);
    return child;
}

void json_push(json_object *array, json_object *value) {
    if (json_object_array_add(array, value) != 0)
        must(NULL);
}

static int by_line(const void *a, const void *b) {
    return strcmp(json_line(*(json_object *const *)a), json_line(*(json_object *const *)b));
}

void json_sort(json_object *array) {
    json_object_array_sort(array, by_line);
}

void json_push_new(json_object *array, json_object *item) {
    json_each (other, array)
        if (json_object_equal(item, other))
            return;
    json_push(array, json_object_get(item));
}

void json_push_text(json_object *array, const char *text) {
    json_push(array, json_new_bytes(text, strlen(text)));
}

// json-c escapes only what JSON requires. The value keeps the copy, as it keeps json-c's own text.
static const char *write_safely(json_object *value, int flags) {
    const char *text =
        json_object_to_json_string_ext(value, flags | JSON_C_TO_STRING_NOSLASHESCAPE);
    struct buf safe = { 0 };
    uint32_t code;
    size_t length;
    for (const char *at; (at = text_find_steering(text, &code, &length)); text = at + length) {
        buf_add(&safe, text, (size_t)(at - text));
        buf_format(&safe, "\\u%04x", code);
    }
    if (!safe.length)
        return text;
    buf_add_text(&safe, text);
    json_object_set_userdata(value, buf_take(&safe), json_object_free_userdata);
    return json_object_get_userdata(value);
}

const char *json_line(json_object *value) {
    return write_safely(value, 0);
}

const char *json_pretty(json_object *value) {
    return write_safely(value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED);
}

// A megabyte of empty objects costs json-c 250 MB, so values are counted before it runs. The
// count holds only if we agree with json-c on where strings are, so its extensions that could
// hide a quote (comments and single quotes) are refused, along with NaN and Infinity.
static int screen(const char *data, size_t length, size_t max_values, struct error *err) {
    size_t values = 1;
    bool in_string = false;
    for (size_t i = 0; i < length; i++) {
        char c = data[i];
        if (c == '"')
            in_string = !in_string;
        else if (in_string)
            i += c == '\\';
        else if (strchr("/'NIi", c))
            return error_set(err, ERR_INVALID, "not valid JSON: unexpected character at byte %zu",
                             i);
        else if ((c == ',' || c == '[' || c == '{') && ++values > max_values)
            return error_set(err, ERR_TOO_LARGE, "the JSON has more than %zu values", max_values);
    }
    return 0;
}

int json_parse(const char *data, size_t length, size_t max_values, json_object **value,
               struct error *err) {
    if (length >= 3 && memcmp(data, "\xEF\xBB\xBF", 3) == 0) {
        data += 3;
        length -= 3;
    }
    if (length == 0 || length >= INT_MAX || !utf8_is_valid(data, length))
        return error_set(err, ERR_INVALID, "not valid JSON: it is %s",
                         length ? "not UTF-8 text" : "empty");
    if (screen(data, length, max_values, err) < 0)
        return -1;

    json_tokener *tokener = must(json_tokener_new_ex(JSON_MAX_DEPTH));
    auto_json *parsed = json_tokener_parse_ex(tokener, data, (int)length);
    size_t end = json_tokener_get_parse_end(tokener);
    // A number or literal at the very end is complete only once something follows it.
    if (json_tokener_get_error(tokener) == json_tokener_continue)
        parsed = json_tokener_parse_ex(tokener, "", 1);
    enum json_tokener_error problem = json_tokener_get_error(tokener);
    json_tokener_free(tokener);

    if (problem == json_tokener_error_depth)
        return error_set(err, ERR_TOO_LARGE, "the JSON is nested deeper than %d", JSON_MAX_DEPTH);
    if (problem != json_tokener_success || end != length)
        return error_set(err, ERR_INVALID, "not valid JSON: %s at byte %zu",
                         problem ? json_tokener_error_desc(problem) : "extra text", end);
    *value = TAKE(parsed);
    return 0;
}

size_t json_weigh(const char *data, size_t length) {
    enum { OBJECT_BYTES = 1000, VALUE_BYTES = 150 };
    size_t weight = length, values = 0;
    bool in_string = false;
    for (size_t i = 0; i < length && values < JSON_MAX_VALUES; i++) {
        char c = data[i];
        if (c == '"') {
            in_string = !in_string;
        } else if (in_string) {
            i += c == '\\';
        } else if (c == ',' || c == '[' || c == '{') {
            values++;
            weight += c == '{' ? OBJECT_BYTES : c == '[' ? 3 * VALUE_BYTES : VALUE_BYTES;
        }
    }
    return weight;
}

// json-c's own fails on a value that write_safely has written.
json_object *json_copy(json_object *value) {
    if (json_is_string(value))
        return must(json_object_new_string_len(json_object_get_string(value),
                                               json_object_get_string_len(value)));
    if (!json_is_array(value) && !json_is_object(value))
        return json_object_get(value);
    json_object *copy = json_is_array(value) ? json_new_array() : json_new_object();
    json_each (item, value)
        json_push(copy, json_copy(item));
    json_each_member (member, value)
        json_set(copy, json_member_key(member), json_copy(json_member_value(member)));
    return copy;
}

void json_copy_members(json_object *object, json_object *from) {
    json_each_member (member, from)
        json_set(object, json_member_key(member), json_object_get(json_member_value(member)));
}

bool json_reads_alike(json_object *one, json_object *other) {
    auto_free char *text = xstrdup(json_line(one));
    return text_is(json_line(other), text);
}
