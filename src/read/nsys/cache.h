/* The folder that keeps exports of reports. They hold environments, so it is private. */
#pragma once

#include "base/arena.h"

/* Makes the folder if need be. NULL when there is none that only this user can enter. */
const char *open_cache(struct arena *arena);

/* Removes the least recently used exports until the rest fit the limit. */
void trim_cache(const char *folder);
