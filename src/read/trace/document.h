/* Walking through a trace that arrives in pieces. All text here is padded as for json.h. */
#pragma once

#include "read/trace/assembler.h"
#include "read/trace/scanner.h"

/* The most that one event, or one member of the header, may take up. */
#define LARGEST_ITEM (64 * MIB)

/* What one thread needs to read events. */
struct event_reader {
    struct scanner scanner;
    struct batch batch;
    struct translation translation;
};

/*
 * Reads events from `*at`, which is between two of them, into the reader's batch. Stops at the `]`
 * that closes the array, at an event that is not all there, or at `end`.
 */
gtl_error *read_events(struct event_reader *reader, const char **at, const char *end,
                       bool is_final);

enum document_place { BEFORE_DOCUMENT, IN_HEADER, IN_EVENTS, AFTER_DOCUMENT };

struct document {
    enum document_place place;
    bool is_bare_array;
    bool has_events;
    struct assembler assembler;
    struct event_reader reader;
};

/* Reads as much of `text` as is whole, and removes that from it. */
gtl_error *document_read(struct document *document, struct text *text, bool is_final);
