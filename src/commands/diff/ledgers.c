/* This file compares the two sides' critical paths by class, to explain a change in step time. */
#include "commands/diff/diff.h"
#include "measure/path/graph.h"

/* One more class holds the part of the mean that is due to outlying steps and unequal runs. */
#define UNEQUAL_STEPS PATH_CLASS_COUNT

void add_ledger_table(gtl_query *query)
{
    static const struct column columns[] = {
        TEXT_COLUMN("class", SHOW_ALWAYS),
        REAL_NS_COLUMN("base_ns", SHOW_ALWAYS),
        REAL_NS_COLUMN("new_ns", SHOW_ALWAYS),
        {"delta_ns", GTL_REAL, GTL_UNIT_NS, SHOW_ALWAYS, .is_change = true}};
    table_add_column(query_add_table(query, "ledger", columns, COUNT_OF(columns)), PHASE_COLUMN);
}

/* False if the side has no path for its phase. */
static bool read_ledger(const struct side *side, double step_time, double times[UNEQUAL_STEPS + 1])
{
    bool is_there = false;
    for (size_t row = 0; row < gtl_table_row_count(side->ledger); row++) {
        if (table_cell(side->ledger, row, "step").integer != side->phase)
            continue;
        size_t index = path_class_named(table_cell(side->ledger, row, "class").text);
        step_time -= times[index] = table_cell(side->ledger, row, "per_step_ns").real;
        is_there = true;
    }
    times[UNEQUAL_STEPS] = fabs(step_time) < 1 ? 0 : step_time;
    return is_there;
}

gtl_error *add_ledgers(gtl_table *table, const struct comparison *comparison)
{
    double base[UNEQUAL_STEPS + 1] = {0};
    double next[UNEQUAL_STEPS + 1] = {0};
    struct difference step;
    if (comparison->basis == PER_RUN || !compare_measure(comparison, MEASURE_STEP, &step) ||
        !read_ledger(comparison->base, step.base.time.mean, base) ||
        !read_ledger(comparison->next, step.next.time.mean, next))
        return NULL;
    for (;;) {
        size_t largest = NO_INDEX;
        for (size_t i = 0; i <= UNEQUAL_STEPS; i++)
            if (fmax(fabs(base[i]), fabs(next[i])) >= 1 &&
                (largest == NO_INDEX ||
                 fabs(next[i] - base[i]) > fabs(next[largest] - base[largest])))
                largest = i;
        if (largest == NO_INDEX)
            return NULL;
        table_add_text(table,
                       largest == UNEQUAL_STEPS ? "unequal_steps" : path_class_names[largest]);
        table_add_real(table, base[largest]);
        table_add_real(table, next[largest]);
        table_add_real(table, next[largest] - base[largest]);
        table_add_text(table, phase_name(comparison->base->phase));
        TRY(table_end_row(table));
        base[largest] = next[largest] = 0;
    }
}
