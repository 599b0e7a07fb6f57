/* Finding programs. */
#pragma once

#include "base/arena.h"

/* Links are kept: a script may go by the name that it was called under. NULL passes through. */
const char *make_absolute(struct arena *arena, const char *path);
/* The absolute path of a program, looked for on the PATH unless `name` has a slash; or NULL. */
const char *find_program(struct arena *arena, const char *name);
