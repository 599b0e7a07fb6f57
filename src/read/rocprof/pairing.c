/*
 * This file finds the files of each run of rocprof. Their pids, threads and times decide, as far as
 * they have any. Statistics and the table of agents have none, and go by the start of their names,
 * or by their totals. If a run has a database or JSON, that is read in place of its CSV files.
 */
#include "base/files.h"
#include "base/pattern.h"
#include "base/sort.h"
#include "base/source.h"
#include "read/duplicates.h"
#include "read/rocprof/rocprof.h"

#define SECOND ((int64_t)1000 * 1000 * 1000)
#define LONGEST_PAUSE (600 * SECOND) /* between a run's copies and its kernels, for example */

struct member {
    struct input_file *file;
    struct survey survey;
    string_id
        stem; /* its path without the ending that rocprof gives it; 0 if that is all of its name */
    string_id folder;
    struct member *run;                /* the first member of its run */
    struct member *twin;               /* an earlier member that has the same table */
    const struct member *rejected_for; /* of a run: the last file that cannot belong to it */
};

/* These are the reasons to put two files in one run, from the weakest to the strongest. */
enum evidence {
    UNRELATED,
    SAME_FOLDER,
    SAME_TOTAL,
    SAME_IDS,
    SAME_IDS_AND_FOLDER,
    SAME_STEM,
    SAME_TABLE,
    CONTRADICTED
};

/* A path without its extensions and the one ending that rocprof adds to the user's prefix. */
static struct slice stem_of(const char *path)
{
    static const char endings[] =
        "kernel_trace|kernel_stats|memory_copy_trace|memory_copy_stats|copy_stats|hip_api_trace|"
        "hip_api_stats|hip_runtime_trace|hip_stats|hsa_api_trace|hsa_api_stats|hsa_stats|"
        "marker_api_trace|marker_api_stats|marker_stats|roctx_trace|roctx_stats|rccl_api_trace|"
        "rccl_api_stats|rocdecode_api_trace|rocdecode_api_stats|rocjpeg_api_trace|"
        "rocjpeg_api_stats|scratch_memory_trace|scratch_memory_stats|memory_allocation_trace|"
        "memory_allocation_stats|hcc_ops_trace|counter_collection|agent_info|domain_stats|stats";
    const char *name = base_name(path);
    struct slice stem =
        has_compressed_extension(slice_of(path)) ? without_extension(path) : slice_of(path);
    bool is_csv = slice_ends_with(stem, ".csv");
    if (any_pattern_matches("*.csv|*.json|*.db", stem))
        stem = slice_between(path, memrchr(path, '.', stem.length));
    /* The prefix of v1's tables is the name of its results.csv. */
    if (!is_csv && slice_ends_with(stem, "_results"))
        return slice_between(path, slice_end(stem) - strlen("_results"));
    for (const char *start = name; start < slice_end(stem); start++)
        if ((start == name || start[-1] == '_' || start[-1] == '.') &&
            any_pattern_matches(endings, slice_between(start, slice_end(stem))))
            return slice_between(path, start - (start > name));
    return stem;
}

static bool survey_file(struct member *member, bool is_whole)
{
    const struct format *format = member->file->format;
    struct survey *survey = &member->survey;
    struct profile profile;
    profile_init(&profile);
    *survey = (struct survey){is_whole, .first = INT64_MAX};
    gtl_error *error =
        read_rocprof(format == &rocprof_format        ? read_csv
                     : format == &rocprof_json_format ? read_json
                                                      : read_database,
                     &(struct read_request){member->file->path, .threads = 1}, &profile, survey);
    survey->pid = profile.processes.count == 1 ? profile.processes.items[0].pid : UNKNOWN;
    survey->host = profile.host.name_hash;
    survey->is_cut |= profile.notes.counts[NOTE_CUT] || profile.notes.counts[NOTE_DAMAGED_PAGE];
    profile_free(&profile);
    /* A file that cannot be read stays alone, and says why when its turn comes. */
    gtl_error_destroy(error);
    return !error;
}

static bool is_timed(const struct survey *survey)
{
    return survey->first <= survey->last;
}

static bool share_an_id(const struct survey *a, const struct survey *b)
{
    for (size_t i = 0; i < a->id_count; i++)
        for (size_t k = 0; k < b->id_count; k++)
            if (a->ids[i] == b->ids[k])
                return true;
    return false;
}

static enum evidence compare_timed(const struct member *file, const struct member *other)
{
    const struct survey *a = &file->survey;
    const struct survey *b = &other->survey;
    int64_t gap = max_i64(a->first, b->first) - min_i64(a->last, b->last);
    bool has_stem = file->stem && file->stem == other->stem;
    bool is_beside = file->folder == other->folder;
    bool shares_id = share_an_id(a, b);
    if (a->content == b->content && a->domain == b->domain) {
        bool is_same = a->first == b->first &&
                       (shares_id || (!a->id_count && !b->id_count && a->last == b->last));
        return is_same ? SAME_TABLE : CONTRADICTED;
    }
    /* A later run under the same name leaves some files of the earlier one. */
    bool is_span_sure = (a->spans_run && (a->is_whole || a->content < CONTENT_DISPATCHES)) ||
                        (b->spans_run && (b->is_whole || b->content < CONTENT_DISPATCHES));
    if (is_span_sure && gap > SECOND && !a->is_cut && !b->is_cut)
        return CONTRADICTED;
    if (has_stem && gap <= LONGEST_PAUSE)
        return SAME_STEM;
    if (shares_id && gap <= SECOND)
        return is_beside ? SAME_IDS_AND_FOLDER : SAME_IDS;
    bool may_be_one = !a->id_count || !b->id_count || (!file->stem && !other->stem);
    return is_beside && may_be_one && gap <= (a->spans_run || b->spans_run ? 0 : SECOND)
               ? SAME_FOLDER
               : UNRELATED;
}

static bool has_same_total(const struct survey *a, const struct survey *b)
{
    for (enum work work = 0; work < WORK_NONE; work++)
        if (a->times[work] && a->times[work] == b->times[work])
            return true;
    return false;
}

static enum evidence compare(const struct member *file, const struct member *other)
{
    const struct survey *a = &file->survey;
    const struct survey *b = &other->survey;
    bool is_beside = file->folder == other->folder;
    if ((a->pid != b->pid && a->pid != UNKNOWN && b->pid != UNKNOWN) ||
        (a->host != b->host && a->host && b->host))
        return CONTRADICTED;
    if (is_timed(a) && is_timed(b))
        return compare_timed(file, other);
    if (a->content == b->content && a->content != CONTENT_UNREAD) {
        if (a->content == CONTENT_STATISTICS && has_same_total(a, b))
            return SAME_TABLE;
        /* The files of two runs that state nothing but their pid differ in their values. */
        if (a->content != CONTENT_STATISTICS)
            return file->file->fingerprint == other->file->fingerprint &&
                           a->content != CONTENT_AGENTS
                       ? SAME_TABLE
                       : CONTRADICTED;
    }
    if (a->is_unclear && b->is_whole && has_same_total(a, b))
        return SAME_TABLE;
    if (file->stem && file->stem == other->stem)
        return SAME_STEM;
    if (a->content == CONTENT_STATISTICS && b->is_whole && has_same_total(a, b))
        return SAME_TOTAL;
    if (!is_beside || file->stem)
        return UNRELATED;
    /* From here on the file has no prefix in its name, so only its contents and its folder help. */
    if (share_an_id(a, b))
        return SAME_IDS;
    bool has_totals = has_same_total(a, a);
    bool fits =
        a->content > CONTENT_STATISTICS || (a->content == CONTENT_STATISTICS && !other->stem &&
                                            (b->content == CONTENT_STATISTICS || !has_totals));
    return fits ? SAME_FOLDER : UNRELATED;
}

/* Joins the file to the run of an earlier member, if one run fits it better than all others. */
static bool find_run(struct member *members, struct member *file)
{
    for (struct member *other = members; other < file; other++)
        if (compare(file, other) == CONTRADICTED)
            other->run->rejected_for = file;
    enum evidence best = UNRELATED;
    struct member *chosen = NULL;
    for (struct member *other = members; other < file; other++) {
        enum evidence evidence =
            other->run->rejected_for == file ? UNRELATED : compare(file, other);
        if (evidence > best)
            chosen = other;
        else if (evidence == best && chosen && chosen->run != other->run && best < SAME_STEM)
            chosen = NULL;
        best = evidence > best ? evidence : best;
    }
    file->run = chosen ? chosen->run : file;
    file->twin = best == SAME_TABLE ? chosen : NULL;
    return chosen;
}

static void join_run(struct member *members, struct member *file)
{
    if (find_run(members, file) || file->survey.content != CONTENT_STATISTICS)
        return;
    /* Statistics whose name leads nowhere are compared with the totals of the files beside them. */
    for (struct member *other = members; other < file; other++)
        if (other->folder == file->folder && !other->survey.is_whole)
            survey_file(other, true);
    find_run(members, file);
}

/* API calls span the whole run, so their file comes first and the other CSV is compared to it. */
static int order_of(const struct survey *survey)
{
    return survey->content == CONTENT_REGIONS && survey->spans_run ? 2 * CONTENT_JSON + 1
                                                                   : 2 * (int)survey->content;
}

static bool member_before(const void *a, const void *b, const void *context)
{
    const struct member *left = a;
    const struct member *right = b;
    (void)context;
    if (order_of(&left->survey) != order_of(&right->survey))
        return order_of(&left->survey) < order_of(&right->survey);
    if (left->survey.is_unclear != right->survey.is_unclear)
        return right->survey.is_unclear;
    /* Of two copies, the fuller one is read. */
    return left->survey.is_cut != right->survey.is_cut ? right->survey.is_cut
                                                       : left->survey.last > right->survey.last;
}

static bool leads_before(const struct member *a, const struct member *b)
{
    bool a_is_spoilt = a->survey.is_cut && a->survey.content < CONTENT_DISPATCHES;
    bool b_is_spoilt = b->survey.is_cut && b->survey.content < CONTENT_DISPATCHES;
    /* A CSV trace is preferred to a database or JSON that is cut short, but statistics are not. */
    return (a_is_spoilt ? 2 * CONTENT_COUNTERS + 1 : 2 * a->survey.content) <
           (b_is_spoilt ? 2 * CONTENT_COUNTERS + 1 : 2 * b->survey.content);
}

static void link_run(struct member *run, const struct member *end)
{
    struct member *leader = run;
    for (struct member *member = run; member < end; member++)
        if (member->run == run && !member->twin && leads_before(member, leader))
            leader = member;
    for (struct member *member = run; member < end; member++) {
        struct input_file *file = member->file;
        if (member->run == run && member->survey.has_counters)
            leader->file->is_replayed = leader->file->may_be_pass = leader->file->has_flat_sizes =
                true;
        if (member->run != run || member == leader)
            continue;
        if (member->twin || file->format != &rocprof_format ||
            leader->file->format != &rocprof_format) {
            file->duplicate_of = leader->file;
            continue;
        }
        /* This reverses the order, so the table of agents comes before the files that need it. */
        file->is_companion = true;
        file->next_companion = leader->file->next_companion;
        leader->file->next_companion = file;
    }
}

/* v1 also writes its run as a trace for Chrome, which no reader understands. */
static void pass_over_trace(struct file_set *files, const struct member *member)
{
    if (member->survey.content != CONTENT_DATABASE && member->survey.content != CONTENT_DISPATCHES)
        return;
    struct input_file *trace =
        any_file_at(files, arena_printf(&files->arena, "%.*s.json",
                                        SLICE_ARGS(without_extension(member->file->path))));
    if (!trace || !trace->format || trace->format == &rocprof_json_format || trace->duplicate_of)
        return;
    struct text head = {0};
    gtl_error_destroy(read_file_start(trace->path, PROBE_SIZE, &head));
    if (slice_find(text_slice(&head), "\"BeginNs\""))
        trace->duplicate_of = member->file;
    text_free(&head);
}

gtl_error *pair_rocprof_files(struct file_set *files)
{
    /* Each of the three formats asks for this. */
    if (pool_find(&files->keys, slice_of("rocprof")))
        return NULL;
    struct input_file *holder;
    TRY(claim_key(files, "rocprof", files->items, &holder));
    struct member *members = arena_array(&files->arena, struct member, files->count);
    struct member *end = members;
    struct pool paths = {0};
    CHECK_ALLOC(members);
    for (struct input_file *file = files->items; file < files->items + files->count; file++) {
        if (!file->format || file->format->group != pair_rocprof_files || file->duplicate_of)
            continue;
        struct slice stem = stem_of(file->path);
        *end = (struct member){file, .folder = pool_add(&paths, folder_of(file->path))};
        end->stem = stem.length > folder_of(file->path).length ? pool_add(&paths, stem) : 0;
        end += survey_file(end, false);
    }
    bool has_failed = paths.failed;
    pool_free(&paths);
    CHECK_ALLOC(!has_failed &&
                sort_items(members, (size_t)(end - members), sizeof *members, member_before, NULL));
    for (struct member *member = members; member < end; member++)
        join_run(members, member);
    for (struct member *member = members; member < end; member++)
        if (member->run == member)
            link_run(member, end);
    for (struct member *member = members; member < end; member++)
        pass_over_trace(files, member);
    return NULL;
}
