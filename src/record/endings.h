/*
 * This module notices how the process ends, including the ways that skip the exit handlers: _exit,
 * exec, and a signal that asks it to stop. The session can then write the last GPU work and the
 * exit status. The process still ends as it would have.
 */
#pragma once

#include "base/base.h"

/* Starts to watch the exits. Call it again to cover libraries that have been loaded since. */
void watch_endings(void);

/*
 * While this is on, SIGINT has a handler of ours whenever the program leaves it its default action,
 * and so has SIGTERM in a worker, which its pool ends that way. sigaction and signal still show the
 * default, except to a library that was loaded a moment ago. That is why no more is guarded.
 */
void guard_signals(bool is_on);
