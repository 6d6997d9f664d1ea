// A keys file. One that is accepted is accepted again after a key has been added to it.
#include "gateway/api/keyfile.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size) {
    auto_buf text = { 0 };
    auto_keys keys = { 0 };
    auto_keys again = { 0 };
    auto_json *document = NULL;
    struct error err;
    buf_add(&text, data, size);
    if (keys_parse(&text, &keys, &document, &err) < 0 || keys.count == KEYS_MAX)
        return 0;
    struct key key = { .name = "new" };
    free(key_new_secret(&key));
    keys_write(document, &key);
    buf_truncate(&text, 0);
    buf_add_text(&text, json_pretty(document));
    int result = keys_parse(&text, &again, NULL, &err);
    assert(result == 0 && again.count == keys.count + 1);
    for (size_t i = 0; i < keys.count; i++)
        assert(again.items[i]->scope == keys.items[i]->scope &&
               again.items[i]->expires == keys.items[i]->expires &&
               key_reaches(again.items[i], "web") == key_reaches(keys.items[i], "web"));
    return 0;
}
