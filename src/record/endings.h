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
 * While this is on, SIGINT, SIGTERM and SIGHUP have a handler of ours whenever the program leaves
 * them their default action. sigaction and signal still show the program the default.
 */
void guard_signals(bool is_on);
