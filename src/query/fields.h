/*
 * A field is one fact about a GPU operation, an API call or a range. Each is declared once, in
 * fields.c. `events`, `ranges --each`, the keys and sums of `kernels`, the SQL tables and the
 * arguments of an export all go through those declarations, so they cannot disagree.
 */
#pragma once

#include "measure/allocators.h"
#include "measure/occurrences.h"
#include "measure/range_work.h"
#include "query/analysis.h"

/* Stands for the range or operator of work whose launch is not in the file. */
#define UNATTRIBUTED "(unattributed)"

/* Where a field appears without being asked for. */
enum place {
    IN_KERNELS = 1 << SUBJECT_KERNELS, /* these three group events, so they need an `aggregate` */
    IN_COPIES = 1 << SUBJECT_COPIES,
    IN_CALLS = 1 << SUBJECT_CALLS,
    IN_LISTINGS = 1 << 16, /* `events` or `ranges --each`, and SQL */
    IN_MEMORY = 1 << 17,   /* `memory --each` */
    IN_TRACES = 1 << 18,   /* implied by a `trace_key` */
    IN_MODULES = 1 << 19,  /* `ranges --modules --each` */
    ANY_PLACE = 1 << 20,   /* implied for every field */
};

/* The GPU operations that one API call launched. */
struct launched {
    uint32_t count;
    uint32_t first_op;
    int64_t total;
};

/* What getters read from. Operations need only the view; listing.c fills the rest. */
struct field_source {
    struct view *view;
    const struct launched *launched;      /* by call */
    const struct occurrence *occurrences; /* a range's index is its position among these */
    const struct work *work;              /* by the same index */
    struct allocators allocators;
};

struct field {
    struct column column;
    /* Gives text as a string id of the profile, and a real number as its bits. */
    int64_t (*get)(const struct field *field, const struct field_source *source, size_t index);
    unsigned places;
    unsigned needs;   /* of enum part and enum need */
    const char *keys; /* the --by keys that group by it, with `|` between them; or NULL */
    enum aggregate aggregate;
    const char *trace_key; /* its argument in an exported trace; or NULL */
    size_t argument;       /* for getters that serve several fields */
};

/* `items` is in an arena, and has room for every field of the subject. */
struct field_list {
    struct field *items;
    size_t count;
};

/* Gives the subject's fields that appear in any of `places`, which may be 0. */
gtl_error *list_fields(enum subject subject, unsigned places, struct arena *arena,
                       struct field_list *list);
/* Adds a field unless the list has it. */
void add_field(struct field_list *list, const struct field *field);

/* Returns the `needs` of all the fields together. */
unsigned add_field_columns(gtl_table *table, const struct field_list *list);
void add_field_cells(gtl_table *table, const struct field_list *list,
                     const struct field_source *source, size_t index);

/* As in "64x1x1"; 0 if they are unknown. */
string_id dimensions_text(struct view *view, const int64_t sizes[3]);

static inline int64_t get_field(const struct field *field, const struct field_source *source,
                                size_t index)
{
    return field->get(field, source, index);
}
