/* This file matches paths against a shell's pattern, in which "**" is any number of folders. */
#pragma once

#include "base/slice.h"

enum path_match {
    NO_MATCH,
    MAY_MATCH_BELOW, /* only something inside the path could match */
    MATCHES,         /* the path does, or a folder that it lies in */
};

/* Returns the part of `input` after its folders that exist, if that has a wildcard; else NULL. */
const char *file_pattern_in(const char *input);

enum path_match match_path(struct slice pattern, struct slice path);
