/* This file folds names that differ only in a number, such as layer.17, into one: layer.* */
#pragma once

#include "base/text.h"

/*
 * Adds `name` with `*` in place of each number, which makes a pattern that matches `name`. Digits
 * that are part of a word stay, as in conv2d, fp16, resnet50 and 128x64.
 */
void add_folded_name(struct text *out, struct slice name);
