/*
 * The events of one block of a trace, turned into the model's records by one thread. Strings are
 * the batch's own, and a record's `thread` holds the id of a row: "PID\0TID", as the file spells
 * them. The assembler translates both.
 */
#pragma once

#include "model/profile.h"
#include "read/trace/event.h"

/* An Operator of 2021 without shapes: an annotation if other operators turn out to have some. */
#define RANGE_UNDECIDED (RANGE_FRAME + 1)

/* An event without a category, which only the names of its row can explain. */
struct loose_event {
    int64_t start;
    int64_t end;
    int64_t correlation;
    string_id name;
    string_id details;
    uint32_t thread;
    bool is_operator;
    bool is_step;
};

/* A counter's value in one of our own exports. */
struct loose_sample {
    int64_t time;
    double value;
    string_id metric;
    uint32_t thread;
};

enum row_fact { ROW_THREAD_NAME, ROW_PROCESS_NAME, ROW_RUNS_BACKWARD, ROW_OF_EXPORT };

struct row_note {
    enum row_fact fact;
    uint32_t thread;
    string_id name;
};

#define LONGEST_KNOWN_CATEGORY 30

struct batch {
    unsigned parts;
    struct profile records;     /* its pools outlive batch_clear */
    uint64_t wanted_attributes; /* a bit for each */
    VEC(struct loose_event) loose_events;
    VEC(struct loose_sample) samples;
    VEC(struct row_note) row_notes;
    size_t recognised; /* events of a kind that a profiler we know writes */
    bool has_shapes;

    struct text scratch;
    struct text row;
    string_id row_id; /* of `row` */
    string_id backward_row;
    struct known_category {
        char name[LONGEST_KNOWN_CATEGORY + 16]; /* padded, for vector loads */
        uint8_t length;
        uint8_t kind;
    } categories[64]; /* the recent ones */
};

void batch_init(struct batch *batch, unsigned parts);
void batch_clear(struct batch *batch);
void batch_free(struct batch *batch);

gtl_error *batch_add_event(struct batch *batch, const struct event *event);

/* The decoded text of a field, in the batch's strings; 0 when absent. */
string_id batch_string(struct batch *batch, const struct event *event, enum field field);

/* The id of the event's attributes among the batch's, or 0 if it has none. */
uint32_t batch_attributes(struct batch *batch, const struct event *event);
