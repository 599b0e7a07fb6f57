/* This file computes statistics from the timings of any number of threads and processes. */
#include <gputally/record.h>
#include <stdlib.h>

#include "base/slice.h"
#include "record/threads.h"

void *gtl_stats_pack(size_t *size)
{
    pack out = {0};
    bool is_done = vec_extend_to(&out, sizeof(struct pack_entry));
    if (is_done)
        memcpy(out.items, &(struct pack_entry){.magic = PACK_MAGIC}, sizeof(struct pack_entry));
    for (struct thread_state *state = threads_lock(); state && is_done; state = state->next)
        is_done = timings_pack(&state->timings, ENTRY_HOST, &out);
    threads_unlock();
    void *bytes = is_done ? malloc(out.count) : NULL;
    if (bytes)
        memcpy(bytes, out.items, *size = out.count);
    vec_free(&out);
    return bytes;
}

struct part {
    struct pack_entry entry;
    const char *name;
    const char *pairs;
    size_t process;
};

typedef VEC(struct part) part_list;

static bool unpack(struct slice packs, part_list *parts)
{
    struct part part = {0};
    while (packs.length >= sizeof part.entry) {
        memcpy(&part.entry, packs.start, sizeof part.entry);
        size_t size = sizeof part.entry + part.entry.name_size +
                      part.entry.pair_count * sizeof(struct duration_pair);
        if (part.entry.magic != PACK_MAGIC || size > packs.length)
            return false;
        part.name = packs.start + sizeof part.entry;
        part.pairs = part.name + part.entry.name_size;
        packs = slice_between(packs.start + size, slice_end(packs));
        if (part.entry.kind == ENTRY_PROCESS)
            part.process++;
        else if (!part.entry.name_size || part.pairs[-1] || !vec_push(parts, part))
            return false;
    }
    return !packs.length;
}

static int compare_parts(const void *a, const void *b)
{
    const struct part *left = a;
    const struct part *right = b;
    int order = strcmp(left->name, right->name);
    return order ? order : compare_i64(left->name - right->name, 0);
}

static int compare_pairs(const void *a, const void *b)
{
    return compare_i64(((const struct duration_pair *)a)->duration,
                       ((const struct duration_pair *)b)->duration);
}

static int compare_rows(const void *a, const void *b)
{
    const gtl_stat *left = a;
    const gtl_stat *right = b;
    int order = compare_i64(right->host.total_ns, left->host.total_ns);
    return order ? order : strcmp(left->name, right->name);
}

static double nth_duration(const struct duration_pair *pairs, size_t count, int64_t position)
{
    size_t i = 0;
    for (; i + 1 < count && position >= pairs[i].count; i++)
        position -= pairs[i].count;
    return (double)pairs[i].duration;
}

static bool sum_up(const struct part *parts, size_t count, enum entry_kind kind, gtl_times *times)
{
    VEC(struct duration_pair) pairs = {0};
    struct moments all = {0};
    bool is_done = true;
    for (const struct part *part = parts; is_done && part < parts + count; part++) {
        if (part->entry.kind != kind || !part->entry.pair_count ||
            !(is_done = vec_reserve(&pairs, part->entry.pair_count)))
            continue;
        memcpy(pairs.items + pairs.count, part->pairs,
               part->entry.pair_count * sizeof *pairs.items);
        pairs.count += part->entry.pair_count;
        moments_merge(&all, &part->entry.moments);
        times->total_ns += part->entry.total;
    }
    if (pairs.count) {
        qsort(pairs.items, pairs.count, sizeof *pairs.items, compare_pairs);
        double median = (nth_duration(pairs.items, pairs.count, (all.count - 1) / 2) +
                         nth_duration(pairs.items, pairs.count, all.count / 2)) /
                        2;
        double variance = all.count > 1 ? all.squares / (double)(all.count - 1) : 0;
        *times = (gtl_times){all.count, times->total_ns,         all.min, all.max, all.mean,
                             median,    __builtin_sqrt(variance)};
    }
    vec_free(&pairs);
    return is_done;
}

static gtl_stats *make_rows(const part_list *parts)
{
    size_t name_bytes = 0;
    for (size_t i = 0; i < parts->count; i++)
        name_bytes += parts->items[i].entry.name_size;
    gtl_stats *stats = calloc(1, sizeof *stats + parts->count * sizeof(gtl_stat) + name_bytes);
    if (!stats)
        return NULL;
    stats->rows = (gtl_stat *)(stats + 1);
    char *names = (char *)(stats->rows + parts->count);
    for (size_t at = 0, count = 0; at < parts->count; at += count) {
        const struct part *first = &parts->items[at];
        gtl_stat *row = &stats->rows[stats->count++];
        for (count = 0; at + count < parts->count && same_string(first->name, first[count].name);
             count++)
            row->ranks += !count || first[count].process != first[count - 1].process;
        row->name = names;
        names = stpcpy(names, first->name) + 1;
        if (!sum_up(first, count, ENTRY_HOST, &row->host) ||
            !sum_up(first, count, ENTRY_DEVICE, &row->device)) {
            free(stats);
            return NULL;
        }
    }
    qsort(stats->rows, stats->count, sizeof *stats->rows, compare_rows);
    return stats;
}

gtl_stats *gtl_stats_merge(const void *packs, size_t size)
{
    part_list parts = {0};
    bool is_valid = unpack((struct slice){packs, size}, &parts);
    if (is_valid && parts.count)
        qsort(parts.items, parts.count, sizeof *parts.items, compare_parts);
    gtl_stats *stats = is_valid ? make_rows(&parts) : NULL;
    vec_free(&parts);
    return stats;
}

gtl_stats *gtl_stats_take(void)
{
    size_t size = 0;
    void *bytes = gtl_stats_pack(&size);
    gtl_stats *stats = bytes ? gtl_stats_merge(bytes, size) : NULL;
    free(bytes);
    return stats;
}

void gtl_stats_print(const gtl_stats *stats, FILE *file)
{
    fprintf(file, "%10s %5s %12s %12s %12s %12s %12s %12s  %s\n", "calls", "ranks", "total ms",
            "mean ms", "median ms", "stddev ms", "min ms", "max ms", "name");
    for (const gtl_stat *row = stats->rows; row < stats->rows + stats->count; row++) {
        const gtl_times *host = &row->host;
        fprintf(file, "%10lld %5lld %12.3f %12.4f %12.4f %12.4f %12.4f %12.4f  ",
                (long long)host->count, (long long)row->ranks, (double)host->total_ns / 1e6,
                host->mean_ns / 1e6, host->median_ns / 1e6, host->stddev_ns / 1e6,
                (double)host->min_ns / 1e6, (double)host->max_ns / 1e6);
        for (const unsigned char *c = (const unsigned char *)row->name; *c; c++) {
            bool is_c1 = c[0] == 0xc2 && c[1] >= 0x80 && c[1] < 0xa0;
            c += is_c1;
            fprintf(file, is_c1 || *c < ' ' || *c == 0x7f ? "\\x%02x" : "%c", *c);
        }
        fputc('\n', file);
    }
}
