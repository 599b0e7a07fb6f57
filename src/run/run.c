/* This file implements the public calls that configure, prepare, execute and finish a run. */
#include "run/run.h"

#include <stdlib.h>

#include "base/files.h"
#include "base/number.h"
#include "base/quota.h"
#include "base/sort.h"
#include "query/empty_selection.h"
#include "read/common/text/side_table.h"
#include "run/log_options.h"
#include "run/narrowing.h"

#define MOST_THREADS 1024
#define MOST_GPUS 1024
/*
 * Under a given memory limit, the cache is used only if the limit is at least this many times the
 * size of the inputs. A profile can take 16 times the size of its compressed file; this is twice
 * that.
 */
#define CACHE_MARGIN 32

static void sign(gtl_run *run, const char *text)
{
    run->signature = hash_bytes(slice_of(text ? text : ""), run->signature);
}

gtl_error *gtl_run_create(gtl_run **run)
{
    *run = calloc(1, sizeof **run);
    CHECK_ALLOC(*run);
    pthread_mutex_init(&(*run)->progress_lock, NULL);
    init_notes_table(&(*run)->notes);
    sign(*run, gtl_version());
    return NULL;
}

void gtl_run_destroy(gtl_run *run)
{
    if (!run)
        return;
    reduction_free(&run->merged);
    reduction_free(&run->of_other_files);
    for (size_t i = 0; i < run->asked.count; i++) {
        gtl_run_destroy(run->asked.items[i].base);
        query_destroy(run->asked.items[i].query);
    }
    vec_free(&run->asked);
    vec_free(&run->queries);
    vec_free(&run->shapes);
    vec_free(&run->inputs);
    vec_free(&run->settings);
    vec_free(&run->rule_sources);
    selection_free(&run->selection);
    rules_free(&run->rules);
    logs_free(&run->logs);
    counters_free(&run->counters);
    zone_free(&run->read_options.zone);
    plan_free(&run->plan);
    table_free(&run->notes);
    gtl_error_destroy(run->first_failure);
    pthread_mutex_destroy(&run->progress_lock);
    arena_free(&run->arena);
    free(run);
}

static gtl_error *require_stage(const gtl_run *run, enum run_stage stage)
{
    if (run->stage == stage)
        return NULL;
    return error_usage(run->stage == RUN_ENDED ? "the run has ended"
                                               : "a run cannot change once it is prepared");
}

gtl_error *gtl_run_add_input(gtl_run *run, const char *path)
{
    TRY(require_stage(run, RUN_OPEN));
    const char *copy = arena_copy(&run->arena, slice_of(path));
    CHECK_ALLOC(copy && vec_push(&run->inputs, copy));
    return NULL;
}

static gtl_error *parse_amount(enum run_option option, const char *value, int most, size_t *amount)
{
    int64_t number = parse_integer(slice_of(value));
    if (number < 1 || number > most)
        return error_usage("--%s takes a number from 1 to %d, not '%s'", run_options[option].name,
                           most, value);
    *amount = (size_t)number;
    return NULL;
}

static gtl_error *add_rule_source(gtl_run *run, struct rule_source source)
{
    CHECK_ALLOC(vec_push(&run->rule_sources, source));
    struct rule_source *place = &run->rule_sources.items[run->latest_rule_sources++];
    memmove(place + 1, place, (run->rule_sources.count - run->latest_rule_sources) * sizeof *place);
    *place = source;
    return NULL;
}

static gtl_error *set_run_option(gtl_run *run, enum run_option option, const char *value)
{
    const char *copy = arena_copy(&run->arena, slice_of(value));
    CHECK_ALLOC(copy);
    if (option == RUN_RULES || option == RUN_RULE)
        return add_rule_source(run, (struct rule_source){copy, option == RUN_RULES});
    if (option != RUN_THREADS && option != RUN_MAX_MEMORY) {
        sign(run, run_options[option].name);
        sign(run, value);
        uint64_t *variant = &run->read_options.log_variant;
        *variant = hash_bytes(slice_of(value), *variant + option);
    }
    switch (option) {
    case RUN_MAX_MEMORY:
        run->memory.most = parse_bytes(slice_of(value));
        run->is_memory_given = true;
        return run->memory.most > 0
                   ? NULL
                   : error_usage("--max-memory takes a size, as in 8GB, not '%s'", value);
    case RUN_COLUMNS:
        run->read_options.columns = copy;
        return NULL;
    case RUN_GPUS:
        return parse_amount(option, value, MOST_GPUS, &run->read_options.gpus);
    case RUN_LOG_TIMEZONE:
        return zone_load(&run->read_options.zone, value);
    case RUN_LOG_DEVICE:
        return logs_add_pairs(&run->logs, value);
    default:
        return parse_amount(option, value, MOST_THREADS, &run->threads);
    }
}

static gtl_error *apply_setting(gtl_run *run, const char *option, const char *value)
{
    for (enum run_option i = 0; i < RUN_OPTION_COUNT; i++) {
        if (!same_string(option, run_options[i].name))
            continue;
        TRY(check_option_value(&run_options[i], value));
        return set_run_option(run, i, value);
    }
    for (enum selector i = 0; i < SELECTOR_COUNT; i++) {
        if (!same_string(option, selector_options[i].name))
            continue;
        TRY(check_option_value(&selector_options[i], value));
        sign(run, option);
        sign(run, value);
        return selection_set(&run->selection, i, value);
    }
    return unknown_option(NULL, option);
}

gtl_error *gtl_run_set(gtl_run *run, const char *option, const char *value)
{
    TRY(require_stage(run, RUN_OPEN));
    TRY(apply_setting(run, option, value));
    struct setting copy = {arena_copy(&run->arena, slice_of(option)),
                           value ? arena_copy(&run->arena, slice_of(value)) : NULL};
    CHECK_ALLOC(copy.option && (copy.value || !value) && vec_push(&run->settings, copy));
    return NULL;
}

void gtl_run_use_cache(gtl_run *run, gtl_cache *cache)
{
    run->read_options.cache = cache;
}

void gtl_run_hide_hosts(gtl_run *run)
{
    run->read_options.hides_hosts = true;
    sign(run, "hide-hosts");
}

void gtl_run_on_progress(gtl_run *run, gtl_progress_fn *progress, void *context)
{
    run->progress = progress;
    run->progress_context = context;
}

gtl_error *run_ask(gtl_run *run, const struct analysis *analysis, gtl_query **query)
{
    CHECK_ALLOC(vec_reserve(&run->asked, 1));
    TRY(query_create(analysis, query));
    (*query)->facts = &run->facts;
    run->asked.items[run->asked.count++] = (struct asked){.query = *query};
    return NULL;
}

gtl_error *gtl_run_ask(gtl_run *run, const char *name, gtl_query **query)
{
    TRY(require_stage(run, RUN_OPEN));
    const struct analysis *analysis = (const struct analysis *)gtl_analysis_named(name);
    if (!analysis)
        return error_usage("there is no analysis called '%s'", name);
    return run_ask(run, analysis, query);
}

static gtl_error *schedule(gtl_run *run, gtl_query *query)
{
    for (size_t i = 0; i < query->subqueries.count; i++)
        TRY(schedule(run, query->subqueries.items[i]));
    query->facts = &run->facts;
    query->first_tally = run->shapes.count;
    for (size_t i = 0; i < query->shapes.count; i++)
        CHECK_ALLOC(vec_push(&run->shapes, query->shapes.items[i]));
    CHECK_ALLOC(vec_push(&run->queries, query));
    run->needs |= query->needs | (query->subject == SUBJECT_FILES ? 0 : NEED_LABELS);
    run->judges_files |= query->subject == SUBJECT_FILES;
    for (struct side_table *side = query->side_tables;
         side < query->side_tables + COUNT_OF(query->side_tables); side++)
        if (side->path)
            TRY(read_side_table(side->path, side->columns, &side->table));
    run->has_listing |= query->list != NULL;
    sign(run, query->analysis->about.name);
    for (size_t i = 0; i < query->settings.count; i++) {
        sign(run, query->settings.items[i].option);
        sign(run, query->settings.items[i].value);
    }
    return NULL;
}

static gtl_error *prepare_asked(gtl_run *run, struct asked *asked)
{
    const struct analysis *analysis = asked->query->analysis;
    unsigned senseless = run->selection.given & ~analysis->selectors;
    if (senseless)
        return unknown_option(analysis, selector_options[__builtin_ctz(senseless)].name);
    TRY(query_prepare(asked->query));
    senseless = run->selection.given & asked->query->unused_selectors;
    if (senseless)
        return error_usage("--%s has no meaning for %s with these options",
                           selector_options[__builtin_ctz(senseless)].name, analysis->about.name);
    TRY(prepare_table_options(asked));
    asked->census = run->shapes.count;
    CHECK_ALLOC(vec_push(&run->shapes, census_shape()));
    return schedule(run, asked->query);
}

static bool name_before(const void *a, const void *b, const void *context)
{
    (void)context;
    return strverscmp(*(const char *const *)a, *(const char *const *)b) < 0;
}

static gtl_error *check_in(void *run)
{
    return run_advance(run, 0);
}

static gtl_error *load_rules(gtl_run *run)
{
    for (size_t i = 0; i < run->rule_sources.count; i++)
        TRY(rules_load(&run->rules, run->rule_sources.items[i]));
    for (size_t i = 0; i < run->rules.list.count; i++) {
        sign(run, run->rules.list.items[i].category);
        sign(run, class_names[run->rules.list.items[i].op_class]);
        sign(run, run->rules.list.items[i].patterns);
    }
    return NULL;
}

static uint64_t sign_files(const struct plan *plan, uint64_t signature)
{
    for (size_t i = 0; i < plan->files.count; i++) {
        const struct input_file *file = &plan->files.items[i];
        int64_t version[] = {file->status.st_size, modified_ns(&file->status)};
        signature = hash_bytes(slice_of(file->path), signature);
        signature = hash_bytes(slice_of(file->name), signature);
        signature = hash_bytes(slice_of_value(&version), signature);
    }
    for (size_t i = 0; i < plan->units.count; i++)
        signature = hash_bytes(slice_of(plan->units.items[i]->path), signature);
    return signature;
}

static gtl_error *prepare(gtl_run *run)
{
    if (!run->inputs.count)
        return error_usage("no input given: name a profile, or a folder of them");
    TRY(selection_check(&run->selection));
    CHECK_ALLOC(!run->notes.failed && vec_push(&run->shapes, notes_shape()) &&
                vec_push(&run->shapes, graph_files_shape()) &&
                vec_push(&run->shapes, members_shape()) &&
                vec_push(&run->shapes, traced_gpus_shape()) &&
                vec_push(&run->shapes, joined_counters_shape()));
    TRY(load_rules(run));
    uint64_t shared_options = run->signature;
    run->facts.cache = run->read_options.cache;
    for (size_t i = 0; i < run->asked.count; i++)
        TRY(prepare_asked(run, &run->asked.items[i]));
    TRY(check_options_are_used(run));
    run->needs = complete_needs(run->needs, &run->selection);
    TRY(reduction_init(&run->merged, run->shapes.items, run->shapes.count));
    TRY(reduction_init(&run->of_other_files, run->shapes.items, run->shapes.count));

    if (!run->threads)
        run->threads = usable_cpus();
    TRY(plan_make(run));
    /* With a cache, more of each file is read than the queries need, and all of it is kept. */
    if (run->is_memory_given && run->plan.total_bytes > (uint64_t)run->memory.most / CACHE_MARGIN)
        run->read_options.cache = NULL;
    TRY(load_counters(run));
    /* Files are told apart by their GPU work, whatever the question. */
    run->needs |= run->plan.units.count > 1 ? PART_OPS : 0;
    /* Telling files apart needs whole operations, and so may counters and other queries. */
    if (run->plan.units.count > 1 || run->counters.kernels.count || run->queries.count > 1)
        run->needs &= ~PART_OP_TIMES;
    CHECK_ALLOC(sort_vec(&run->inputs, name_before, NULL));
    run->facts = (struct run_facts){run->read_options.cache,
                                    sign_files(&run->plan, shared_options),
                                    run->plan.files.items,
                                    run->plan.files.count,
                                    run->plan.units.count,
                                    &run->notes,
                                    check_in,
                                    revisit_units,
                                    run};
    for (size_t i = 0; i < run->asked.count; i++)
        TRY(prepare_base(run, &run->asked.items[i]));
    TRY(load_logs(run));
    return run->is_base ? NULL : check_log_options(run);
}

/* A failure leaves the run half done, so nothing more may be asked of it. */
static gtl_error *end_on_error(gtl_run *run, gtl_error *error)
{
    if (error)
        run->stage = RUN_ENDED;
    return error;
}

gtl_error *gtl_run_prepare(gtl_run *run)
{
    if (run->stage != RUN_OPEN)
        return require_stage(run, RUN_PREPARED);
    run->stage = RUN_PREPARED;
    return end_on_error(run, WITHIN_LIMIT(run, prepare(run)));
}

static bool is_file(const char *path, const struct stat *status)
{
    struct stat own;
    return path && stat(path, &own) == 0 && same_file(&own, status);
}

bool gtl_run_reads(const gtl_run *run, const char *path)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return false;
    const struct output_formats *formats =
        run->asked.count == 1 ? run->asked.items[0].query->analysis->output_formats : NULL;
    bool is_read = plan_holds(&run->plan, &status, formats && formats->is_readable);
    for (size_t i = 0; i < run->rule_sources.count; i++)
        is_read |=
            run->rule_sources.items[i].is_file && is_file(run->rule_sources.items[i].text, &status);
    for (size_t i = 0; i < run->queries.count; i++)
        for (size_t k = 0; k < COUNT_OF(run->queries.items[i]->side_tables); k++)
            is_read |= is_file(run->queries.items[i]->side_tables[k].path, &status);
    for (size_t i = 0; i < run->asked.count; i++)
        is_read |= run->asked.items[i].base && gtl_run_reads(run->asked.items[i].base, path);
    return is_read;
}

bool gtl_run_next_file(const gtl_run *run, size_t *cursor, gtl_file *file)
{
    while (*cursor < run->plan.files.count) {
        const struct input_file *found = &run->plan.files.items[(*cursor)++];
        *file = (gtl_file){found->path, found->status.st_size, modified_ns(&found->status)};
        if (found->format && !found->duplicate_of)
            return true;
    }
    return false;
}

bool gtl_run_is_divisible(const gtl_run *run)
{
    for (size_t i = 0; i < run->asked.count; i++)
        if (run->asked.items[i].base)
            return false;
    return !run->has_listing;
}

size_t gtl_run_unit_count(const gtl_run *run)
{
    return run->plan.units.count;
}

static gtl_error *serialise_unit(gtl_run *run, size_t unit, struct text *serialised)
{
    struct reduction reduction = {0};
    gtl_error *error = run_one_unit(run, unit, &reduction);
    if (!error)
        error = reduction_serialise(&reduction, run->signature, serialised);
    reduction_free(&reduction);
    memory_give_back(serialised->capacity); /* it becomes the caller's */
    return error;
}

gtl_error *gtl_run_reduce(gtl_run *run, size_t unit, void **bytes, size_t *size)
{
    TRY(gtl_run_prepare(run));
    if (run->has_listing)
        return error_usage("a listing has no reduction");
    if (unit >= run->plan.units.count)
        return error_usage("there is no unit %zu", unit);
    struct text serialised = {0};
    gtl_error *error = WITHIN_LIMIT(run, serialise_unit(run, unit, &serialised));
    if (error)
        text_free(&serialised);
    *bytes = serialised.bytes;
    *size = serialised.length;
    return error;
}

static gtl_error *merge_serialised(gtl_run *run, struct slice bytes)
{
    struct reduction reduction;
    gtl_error *error = reduction_init(&reduction, run->shapes.items, run->shapes.count);
    if (!error)
        error = reduction_deserialise(&reduction, run->signature, bytes);
    if (!error)
        error = end_on_error(run, reduction_merge(&run->merged, &reduction));
    reduction_free(&reduction);
    return error;
}

gtl_error *gtl_run_merge(gtl_run *run, const void *bytes, size_t size)
{
    TRY(gtl_run_prepare(run));
    return WITHIN_LIMIT(run, merge_serialised(run, (struct slice){bytes, size}));
}

static gtl_error *finish_queries(gtl_run *run)
{
    struct invocation_words words = {run->inputs.items, run->inputs.count, run->rule_sources.items,
                                     run->rule_sources.count, &run->selection};
    for (size_t i = 0; i < run->queries.count; i++) {
        gtl_query *query = run->queries.items[i];
        struct query_results results = {&run->merged,
                                        run->merged.tallies.items + query->first_tally,
                                        &run->notes,
                                        &words,
                                        run->facts.files,
                                        run->facts.file_count,
                                        run->needs & NEED_RUNS ? &run->runs : NULL,
                                        run->needs & NEED_LOG_UNITS};
        if (query->finish && !query->is_finished)
            TRY(query->finish(query, &results));
    }
    for (size_t i = 0; i < run->asked.count; i++)
        TRY(apply_table_options(&run->asked.items[i]));
    return order_notes(&run->notes);
}

static gtl_error *check_writers(const gtl_run *run)
{
    for (size_t i = 0; i < run->asked.count; i++) {
        const gtl_query *query = run->asked.items[i].query;
        if (gtl_analysis_makes_document(&query->analysis->about) && !query->writer)
            return error_usage("%s makes a document, and needs gtl_run_save or gtl_run_write",
                               query->analysis->about.name);
    }
    return NULL;
}

static gtl_error *finish(gtl_run *run)
{
    TRY(gtl_run_prepare(run));
    TRY(check_writers(run));
    run->stage = RUN_ENDED;
    struct reduction *merged = &run->merged;
    if (!merged->files_read && !run->judges_files) {
        gtl_error *failure = run->first_failure;
        run->first_failure = NULL;
        return failure ? failure : error_failed("no input could be read");
    }
    TRY(settle_identity(run));
    TRY(reduction_settle(merged));
    TRY(note_unjoined_counters(run, &merged->tallies.items[JOINED_COUNTERS_TALLY]));
    TRY(list_notes(run));
    TRY(check_traced_gpus(run, &merged->tallies.items[TRACED_GPUS_TALLY]));
    for (const struct asked *asked = run->asked.items; asked < run->asked.items + run->asked.count;
         asked++)
        TRY(check_census(&run->selection, asked->query->subject, merged,
                         &merged->tallies.items[asked->census]));
    for (size_t i = 0; i < run->asked.count; i++)
        TRY(execute_base(run, &run->asked.items[i]));
    return finish_queries(run);
}

/* Answers a run's only query from its cache, if that holds enough. */
static gtl_error *recall(gtl_run *run, bool *is_answered)
{
    gtl_query *query = run->queries.count == 1 ? run->queries.items[0] : NULL;
    *is_answered = false;
    if (query && query->recall && run->facts.cache)
        TRY(query->recall(query, &run->notes, is_answered));
    if (!*is_answered)
        return NULL;
    run->stage = RUN_ENDED;
    return finish_queries(run);
}

static gtl_error *execute(gtl_run *run)
{
    bool is_answered;
    TRY(gtl_run_prepare(run));
    TRY(check_writers(run));
    TRY(end_on_error(run, recall(run, &is_answered)));
    if (is_answered)
        return NULL;
    TRY(end_on_error(run, run_all_units(run)));
    return gtl_run_finish(run);
}

gtl_error *gtl_run_finish(gtl_run *run)
{
    return WITHIN_LIMIT(run, finish(run));
}

gtl_error *gtl_run_execute(gtl_run *run)
{
    return WITHIN_LIMIT(run, execute(run));
}

const gtl_table *gtl_run_notes(const gtl_run *run)
{
    return &run->notes;
}
