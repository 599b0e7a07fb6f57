/* This file chooses the profiles that go into the table of features. */
#include "base/files.h"
#include "base/sort.h"
#include "commands/features/features.h"
#include "query/file_status.h"

struct chooser {
    gtl_query *query;
    const struct query_results *results;
    const struct feature_options *options;
    bool skips_bad;
    struct stretch *rows_of_file; /* by the id of its name */
    struct verdict *verdicts;
    struct chosen_profile *chosen;
    size_t count;
    size_t bad_count;
    struct text complaints;
};

/* Each file's rows are consecutive in the tally. */
static gtl_error *index_rows(struct chooser *chooser)
{
    const struct tally *tally = chooser->results->tallies;
    size_t names = pool_id_limit(&chooser->results->reduction->strings);
    CHECK_ALLOC(chooser->rows_of_file = arena_array(&chooser->query->arena, struct stretch, names));
    for (uint32_t i = 0; i < tally->count; i++) {
        struct stretch *rows = &chooser->rows_of_file[*(const int64_t *)tally_row(tally, i)];
        *rows = (struct stretch){rows->end ? rows->first : i, i + 1};
    }
    return NULL;
}

static bool lacks_its_device(const struct tally *tally, const struct chosen_profile *profile)
{
    bool has_signals = false;
    for (size_t i = profile->rows.first; i < profile->rows.end; i++) {
        const struct feature_row *row = tally_row(tally, i);
        if (row->is_signal && row->device == profile->device)
            return false;
        has_signals |= row->is_signal != 0;
    }
    return has_signals;
}

static gtl_error *consider(struct chooser *chooser, const struct input_file *file,
                           const struct verdict *verdict)
{
    const struct feature_options *options = chooser->options;
    string_id name = pool_find(&chooser->results->reduction->strings, slice_of(file->name));
    struct chosen_profile profile = {file, NULL,
                                     options->devices[options->device_count > 1 ? file->input : 0],
                                     chooser->rows_of_file[name]};
    const char *fault = verdict->severity == SEVERITY_BAD ? verdict->message : NULL;
    if (!fault && lacks_its_device(chooser->results->tallies, &profile))
        CHECK_ALLOC(fault =
                        arena_printf(&chooser->query->arena,
                                     "it has system signals, but none of GPU %lld (see --device)",
                                     (long long)profile.device));
    if (!fault) {
        chooser->chosen[chooser->count++] = profile;
        return NULL;
    }
    chooser->bad_count++;
    text_printf(&chooser->complaints, "\n  ");
    text_add_printable(&chooser->complaints, slice_of(file->name));
    text_printf(&chooser->complaints, ": %s", fault);
    return chooser->skips_bad
               ? add_note(chooser->results->notes, NOTE_SKIPPED, 1, file->name, fault)
               : NULL;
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

size_t model_length(const struct chosen_profile *profiles, size_t count)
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

/* Notes each model whose profiles were all skipped. */
static gtl_error *note_lost_models(struct chooser *chooser)
{
    const struct query_results *results = chooser->results;
    struct pool seen = {0};
    gtl_error *error = NULL;
    for (size_t i = 0; i < chooser->count; i++)
        pool_add_string(&seen, chooser->chosen[i].model);
    for (size_t i = 0; !error && i < results->file_count; i++) {
        size_t known = seen.entries.count;
        string_id model = chooser->verdicts[i].is_profile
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
    TRY(judge_files(results, &chooser->query->arena, &chooser->verdicts));
    CHECK_ALLOC(chooser->chosen = arena_array(&chooser->query->arena, struct chosen_profile,
                                              results->file_count));
    for (size_t i = 0; i < results->file_count; i++)
        if (chooser->verdicts[i].is_profile)
            TRY(consider(chooser, &results->files[i], &chooser->verdicts[i]));
    if (chooser->bad_count && (!chooser->skips_bad || !chooser->count))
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
    return query_option(chooser->query, "balance") ? balance(chooser) : NULL;
}

gtl_error *choose_profiles(gtl_query *query, const struct query_results *results,
                           struct chosen_profile **chosen, size_t *count)
{
    struct chooser chooser = {query, results, query->state,
                              .skips_bad = query_option(query, "skip-bad")};
    gtl_error *error = choose(&chooser);
    text_free(&chooser.complaints);
    *chosen = chooser.chosen;
    *count = chooser.count;
    return error;
}
