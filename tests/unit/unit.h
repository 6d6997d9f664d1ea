// Registers tests with cmocka as the program loads.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "base/json.h"

// With no name, `state` begins with a pointer to one.
void unit_register(const char *table, const char *name, CMUnitTestFunction test, const void *state);

#define TEST(name)                                                   \
    static void name(void **state);                                  \
    __attribute__((constructor)) static void register_##name(void) { \
        unit_register("test", #name, name, NULL);                    \
    }                                                                \
    static void name(void **state)

// Each row is a test of its own, named by its first member. The body that follows gets it as `row`.
#define EACH_ROW(rows)                                               \
    static void check_##rows(__typeof__(&(rows)[0]) row);            \
    static void run_##rows(void **state) {                           \
        check_##rows(*state);                                        \
    }                                                                \
    __attribute__((constructor)) static void register_##rows(void) { \
        for (size_t i = 0; i < COUNT(rows); i++)                     \
            unit_register(#rows, NULL, run_##rows, &(rows)[i]);      \
    }                                                                \
    static void check_##rows(__typeof__(&(rows)[0]) row)

// Parses JSON that is written with single quotes. Gives a reference.
json_object *unit_json(const char *text);

void assert_contains(const char *text, const char *part);
