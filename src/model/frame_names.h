/* This file tells from the name of a Python frame whose code it is. */
#pragma once

#include "base/text.h"

/* Of the frames around an operation, the innermost one with the highest origin is its source. */
enum frame_origin {
    ORIGIN_RUNTIME, /* Python itself, PyTorch, generated code and wrappers of kernels */
    ORIGIN_LIBRARY, /* a library of models or of training loops */
    ORIGIN_USER,
};

/* Gives "Linear_3" for "nn.Module: Linear_3", and an empty slice for any other frame. */
struct slice module_instance(struct slice frame);
/* Gives "Linear" for "Linear_3". */
struct slice module_class(struct slice instance);

/* `frame` is spelled as in "models/gpt.py(41): forward". */
enum frame_origin frame_origin(struct slice frame);
/* Adds the frame's name, with "..." in place of the folders of an absolute path. */
void add_frame_name(struct text *name, struct slice frame);
