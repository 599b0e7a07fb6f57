/* Which profiles go into the table of features. */
#include "base/files.h"
#include "base/sort.h"
#include "commands/features/features.h"
#include "query/file_status.h"

struct chooser {
    gtl_query *query;
    const struct query_results *results;
    const struct feature_options *options;
    struct stretch (*rows_of_file)[2]; /* by the id of its name */
    verdicts judged;
    struct chosen_profile *chosen;
    size_t count;
    size_t bad_count;
    struct text complaints;
};

/* Each file's rows arrive together. */
static gtl_error *index_rows(struct chooser *chooser)
{
    chooser->rows_of_file =
        arena_alloc(&chooser->query->arena, pool_id_limit(&chooser->results->reduction->strings) *
                                                sizeof *chooser->rows_of_file);
    CHECK_ALLOC(chooser->rows_of_file);
    for (size_t which = 0; which < 2; which++) {
        const struct tally *tally = &chooser->results->tallies[which];
        for (uint32_t i = 0; i < tally->count; i++) {
            struct stretch *rows =
                &chooser->rows_of_file[*(const int64_t *)tally_row(tally, i)][which];
            *rows = (struct stretch){rows->end ? rows->first : i, i + 1};
        }
    }
    return NULL;
}

static bool lacks_its_device(const struct query_results *results,
                             const struct chosen_profile *profile)
{
    struct stretch rows = profile->rows[SIGNAL_FEATURES];
    for (size_t i = rows.first; i < rows.end; i++)
        if (((const struct signal_features *)tally_row(&results->tallies[SIGNAL_FEATURES], i))
                ->device == profile->device)
            return false;
    return rows.first < rows.end;
}

static gtl_error *consider(struct chooser *chooser, const struct input_file *file,
                           struct verdict *verdict)
{
    const struct feature_options *options = chooser->options;
    struct pool *strings = &chooser->results->reduction->strings;
    struct chosen_profile profile = {
        file, NULL, options->devices[options->device_count > 1 ? file->input : 0], {{0}}};
    memcpy(profile.rows, chooser->rows_of_file[pool_find(strings, slice_of(file->name))],
           sizeof profile.rows);
    if (verdict->severity != SEVERITY_BAD && lacks_its_device(chooser->results, &profile)) {
        verdict->severity = SEVERITY_BAD;
        text_truncate(&verdict->message, 0);
        text_printf(&verdict->message, "it has system signals, but none of GPU %lld (see --device)",
                    (long long)profile.device);
    }
    if (verdict->severity == SEVERITY_BAD) {
        chooser->bad_count++;
        text_printf(&chooser->complaints, "\n  ");
        text_add_printable(&chooser->complaints, slice_of(file->name));
        text_printf(&chooser->complaints, ": %s", text_string(&verdict->message));
        return options->skips_bad ? add_note(chooser->results->notes, NOTE_SKIPPED, 1, file->name,
                                             text_string(&verdict->message))
                                  : NULL;
    }
    chooser->chosen[chooser->count++] = profile;
    return NULL;
}

static bool profile_before(const void *a, const void *b, const void *context)
{
    const struct chosen_profile *left = a;
    const struct chosen_profile *right = b;
    int order = strverscmp(left->model, right->model);
    (void)context;
    return (order ? order : strverscmp(base_name(left->file->path), base_name(right->file->path))) <
           0;
}

static size_t model_length(const struct chosen_profile *profiles, size_t count)
{
    size_t length = 1;
    while (length < count && profiles[length].model == profiles[0].model)
        length++;
    return length;
}

static gtl_error *balance(struct chooser *chooser)
{
    size_t fewest = SIZE_MAX;
    for (size_t i = 0, length; i < chooser->count; i += length)
        fewest = min_size(fewest, length = model_length(chooser->chosen + i, chooser->count - i));
    size_t kept = 0;
    for (size_t i = 0, length; i < chooser->count; i += length, kept += fewest) {
        length = model_length(chooser->chosen + i, chooser->count - i);
        memmove(chooser->chosen + kept, chooser->chosen + i, fewest * sizeof *chooser->chosen);
    }
    int64_t surplus = (int64_t)(chooser->count - kept);
    chooser->count = kept;
    return surplus ? add_note(chooser->results->notes, NOTE_BALANCED, surplus, NULL, NULL) : NULL;
}

/* Skipping can take a whole class out of the table. */
static gtl_error *note_lost_models(struct chooser *chooser)
{
    const struct query_results *results = chooser->results;
    struct pool seen = {0};
    gtl_error *error = NULL;
    for (size_t i = 0; i < chooser->count; i++)
        pool_add_string(&seen, chooser->chosen[i].model);
    for (size_t i = 0; !error && i < results->file_count; i++) {
        size_t known = seen.entries.count;
        string_id model = chooser->judged.items[i].is_profile
                              ? pool_add_clean(&seen, model_of(&results->files[i]))
                              : 0;
        if (model > known)
            error = add_note(results->notes, NOTE_LOST_MODEL, 1, NULL, pool_string(&seen, model));
    }
    pool_free(&seen);
    return error;
}

static gtl_error *choose(struct chooser *chooser)
{
    const struct query_results *results = chooser->results;
    size_t devices = chooser->options->device_count;
    if (devices > 1 && devices != results->words->input_count)
        return error_usage("--device takes one number, or one for each of the %zu inputs",
                           results->words->input_count);
    TRY(index_rows(chooser));
    TRY(judge_files(results, &chooser->judged));
    CHECK_ALLOC(chooser->chosen = arena_array(&chooser->query->arena, struct chosen_profile,
                                              results->file_count));
    for (size_t i = 0; i < results->file_count; i++)
        if (chooser->judged.items[i].is_profile)
            TRY(consider(chooser, &results->files[i], &chooser->judged.items[i]));
    if (chooser->bad_count && (!chooser->options->skips_bad || !chooser->count))
        return error_with_lines(&chooser->complaints, "%zu %s bad%s:", chooser->bad_count,
                                chooser->bad_count == 1 ? "profile is" : "profiles are",
                                chooser->count ? "; mend or remove them, or pass --skip-bad"
                                               : ", and there are no others");
    if (!chooser->count)
        return error_failed("no input is a profile with kernels");
    struct pool *strings = &results->reduction->strings;
    for (size_t i = 0; i < chooser->count; i++)
        CHECK_ALLOC(chooser->chosen[i].model = pool_string(
                        strings, pool_add_clean(strings, model_of(chooser->chosen[i].file))));
    CHECK_ALLOC(
        sort_items(chooser->chosen, chooser->count, sizeof *chooser->chosen, profile_before, NULL));
    if (chooser->bad_count)
        TRY(note_lost_models(chooser));
    return chooser->options->balances ? balance(chooser) : NULL;
}

gtl_error *choose_profiles(gtl_query *query, const struct query_results *results,
                           struct chosen_profile **chosen, size_t *count)
{
    struct chooser chooser = {.query = query, .results = results, .options = query->state};
    gtl_error *error = choose(&chooser);
    verdicts_free(&chooser.judged);
    text_free(&chooser.complaints);
    *chosen = chooser.chosen;
    *count = chooser.count;
    return error;
}
