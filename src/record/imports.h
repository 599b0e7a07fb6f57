/*
 * This module sends the calls that loaded objects make to a shared library's function to one of
 * ours, by rewriting their tables of imports. An injected library is loaded too late to do that by
 * defining the symbol. Calls through dlsym, and calls within that library, are not affected.
 */
#pragma once

#include "base/base.h"

struct diversion {
    const char *name;
    void *theirs; /* an import that is bound to any other function is left alone */
    void *ours;
};

/*
 * Covers the objects that are loaded by now, except this library. `*loads_covered` starts as 0, and
 * makes the call cheap to repeat while nothing new has been loaded.
 */
void divert_imports(const struct diversion *diversions, size_t count, uint64_t *loads_covered);

/* A fork holds this, or its child could inherit the loader's list locked by one of our threads. */
void imports_lock(void);
void imports_unlock(void);
