#include "model/demangle.h"

#include <setjmp.h>

/* This is libiberty's demangler. conda-forge's GCC has the library, but not its header. */
enum { DMGL_PARAMS = 1 << 0, DMGL_ANSI = 1 << 1, DMGL_NO_RECURSE_LIMIT = 1 << 18 };
int cplus_demangle_v3_callback(const char *name, int options,
                               void (*add)(const char *, size_t, void *), void *context);

/* The demangler's stack use grows with the input, and its output can grow exponentially. */
#define LONGEST_MANGLED (8 * KIB)
#define LONGEST_DEMANGLED (256 * KIB)

struct sink {
    struct text *out;
    size_t limit;
    jmp_buf too_long;
};

static void add_piece(const char *piece, size_t length, void *context)
{
    struct sink *sink = context;
    text_add_bytes(sink->out, piece, length);
    /* The demangler's callback interface allocates nothing, so jumping out of it leaks nothing. */
    if (sink->out->length > sink->limit || sink->out->failed)
        longjmp(sink->too_long, 1);
}

static bool try_demangling(struct sink *sink, const char *name)
{
    if (setjmp(sink->too_long))
        return false;
    return cplus_demangle_v3_callback(name, DMGL_PARAMS | DMGL_ANSI | DMGL_NO_RECURSE_LIMIT,
                                      add_piece, sink);
}

void add_demangled(struct text *out, const char *name)
{
    size_t before = out->length;
    struct sink sink = {.out = out, .limit = before + LONGEST_DEMANGLED};
    if (starts_with(name, "_Z") && strlen(name) <= LONGEST_MANGLED && try_demangling(&sink, name))
        return;
    text_truncate(out, before);
    text_add(out, name);
}
