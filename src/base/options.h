/* This file declares options, and checks their values against the declaration. */
#pragma once

#include "base/slice.h"

/* clang-format off */
#define FLAG_OPTION(name, help) {name, NULL, help, GTL_OPTION_FLAG, NULL, false}
#define TEXT_OPTION(name, value, help) {name, value, help, GTL_OPTION_TEXT, NULL, false}
#define PATH_OPTION(name, value, help) {name, value, help, GTL_OPTION_PATH, NULL, false}
#define LIST_OPTION(name, help) {name, "LIST", help, GTL_OPTION_LIST, NULL, true}
#define REPEATABLE_OPTION(name, value, help, kind) {name, value, help, GTL_OPTION_##kind, NULL, true}
#define CHOICE_OPTION(name, value, help, choices) {name, value, help, GTL_OPTION_TEXT, choices, false}
#define CHOICES_OPTION(name, help, choices) {name, "LIST", help choices, GTL_OPTION_LIST, choices, true}
/* clang-format on */

/* The position of `word` in the comma-separated `choices`, or NO_INDEX if it is not there. */
size_t choice_index(const char *choices, struct slice word);

struct spelled_choices {
    char text[256];
};

/* Lists choices for a message. With the prefix ".", it gives ".csv, .json or .md". */
struct spelled_choices spell_choices(const char *choices, const char *prefix);
/* Fails if `value` is missing, given for a flag, or not among the choices. */
gtl_error *check_option_value(const gtl_option *option, const char *value);
