/* This file declares options, and checks their values against the declaration. */
#pragma once

#include "base/slice.h"

/* clang-format off */
#define FLAG_OPTION(name, help) {name, NULL, help, NULL, GTL_OPTION_FLAG, false}
#define TEXT_OPTION(name, value, help) {name, value, help, NULL, GTL_OPTION_TEXT, false}
#define PATH_OPTION(name, value, help) {name, value, help, NULL, GTL_OPTION_PATH, false}
#define LIST_OPTION(name, help) {name, "LIST", help, NULL, GTL_OPTION_LIST, true}
#define REPEATABLE_OPTION(name, value, help, kind) {name, value, help, NULL, GTL_OPTION_##kind, true}
#define CHOICE_OPTION(name, value, help, choices) {name, value, help, choices, GTL_OPTION_TEXT, false}
#define CHOICES_OPTION(name, help, choices) {name, "LIST", help choices, choices, GTL_OPTION_LIST, true}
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
