/* These functions find programs to run. */
#pragma once

#include "base/arena.h"

/* Symlinks are not resolved, since a script may depend on its own name. NULL passes through. */
const char *make_absolute(struct arena *arena, const char *path);
/* The path of `name` in the running program's real folder, whatever link started it; or NULL. */
const char *beside_own_program(struct arena *arena, const char *name);
/* The absolute path of a program, looked for on the PATH unless `name` has a slash; or NULL. */
const char *find_program(struct arena *arena, const char *name);
