/* These functions find programs to run. */
#pragma once

#include "base/arena.h"

/* Symlinks are not resolved, since a script may depend on its own name. NULL passes through. */
const char *make_absolute(struct arena *arena, const char *path);
/* The absolute path of a program, looked for on the PATH unless `name` has a slash; or NULL. */
const char *find_program(struct arena *arena, const char *name);
