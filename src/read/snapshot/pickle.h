/*
 * This file decodes the data in a Python pickle: numbers, strings, lists and dicts. An opcode that
 * would import or call something is an error, so nothing is ever run. Containers belong to a
 * builder, which keeps only what it needs of them.
 */
#pragma once

#include "read/format.h"

enum pickle_kind {
    PICKLE_OTHER, /* None, a boolean, a float or bytes */
    PICKLE_INTEGER,
    PICKLE_WIDE_INTEGER, /* of which only the low 60 bits are kept */
    PICKLE_STRING,       /* an id in the builder's `strings` */
    PICKLE_LIST,         /* or a tuple. Lists and dicts are numbered together, from 1. */
    PICKLE_DICT,
};

/* The kind is in the low three bits, and the number or id in the rest. */
typedef int64_t pickle_value;

static inline enum pickle_kind pickle_kind(pickle_value value)
{
    return (enum pickle_kind)(value & 7);
}

static inline int64_t pickle_content(pickle_value value)
{
    return value >> 3;
}

struct pickle_builder {
    struct pool strings;
    uint32_t container_count;
    /*
     * Adds items to a list, or alternating keys and values to a dict. A container may be filled
     * several times, be an item of many others, or hold itself.
     */
    gtl_error *(*fill)(struct pickle_builder *builder, pickle_value container,
                       const pickle_value *items, size_t count);
};

/* Whether a file starts as pickles of protocols 2 to 5 do. */
bool starts_as_pickle(struct slice head);

/* Counts whatever follows the first pickle in `notes`. */
gtl_error *decode_pickle(const struct read_request *request, struct pickle_builder *builder,
                         struct notes *notes, pickle_value *root);
