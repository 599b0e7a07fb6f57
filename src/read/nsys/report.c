/* Nsight Systems' own container, which only nsys can open. Its export is cached by content. */
#include <fcntl.h>
#include <unistd.h>

#include "base/files.h"
#include "base/source.h"
#include "read/nsys/cache.h"
#include "read/nsys/converter.h"
#include "read/nsys/export.h"
#include "read/nsys/pairing.h"

struct digest {
    uint64_t halves[2];
};

static gtl_error *digest_source(struct source *source, struct text *block, struct digest *digest)
{
    /* An export made with other tables is another export. */
    for (uint64_t i = 0; i < 2; i++)
        digest->halves[i] = hash_bytes(slice_of(EXPORTED_TABLES), i);
    do {
        text_truncate(block, 0);
        TRY(source_read(source, block, 256 * KIB));
        for (size_t i = 0; i < 2; i++)
            digest->halves[i] = hash_bytes(text_slice(block), digest->halves[i]);
    } while (block->length);
    return NULL;
}

static gtl_error *digest_report(const char *path, struct digest *digest)
{
    struct source *source;
    struct text block = {0};
    TRY(source_open(path, &source));
    gtl_error *error = digest_source(source, &block, digest);
    text_free(&block);
    source_close(source);
    return error;
}

struct conversion {
    const char *report;
    struct read_request request;
    struct profile *profile;
    struct arena arena;
    const char *work_folder;
};

static gtl_error *read_export_at(struct conversion *conversion, const char *path)
{
    conversion->request.path = path;
    return read_nsys_export(&conversion->request, conversion->profile);
}

/* An entry that another process removes meanwhile, or that is damaged, is only a miss. */
static bool read_cached(struct conversion *conversion, const char *entry)
{
    if (utimensat(AT_FDCWD, entry, NULL, 0) != 0)
        return false;
    gtl_error *error = read_export_at(conversion, entry);
    const struct notes *notes = &conversion->profile->notes;
    if (!error && !notes->counts[NOTE_CUT] && !notes->counts[NOTE_DAMAGED_PAGE])
        return true;
    gtl_error_destroy(error);
    profile_free(conversion->profile);
    profile_init(conversion->profile);
    return false;
}

static gtl_error *convert_and_read(struct conversion *conversion)
{
    struct arena *arena = &conversion->arena;
    struct digest before;
    struct digest after;
    TRY(digest_report(conversion->report, &before));
    const char *cache = open_cache(arena);
    const char *entry =
        arena_printf(arena, "%s/%016llx%016llx.sqlite", cache ? cache : "",
                     (unsigned long long)before.halves[0], (unsigned long long)before.halves[1]);
    CHECK_ALLOC(entry);
    if (cache && read_cached(conversion, entry)) {
        trim_cache(cache);
        return NULL;
    }

    const char *exported = NULL;
    TRY(make_private_folder(arena, cache ? cache : temporary_root(), &conversion->work_folder));
    TRY(export_report(arena, conversion->report, conversion->work_folder, &exported));
    TRY(digest_report(conversion->report, &after));
    if (memcmp(&before, &after, sizeof before) != 0)
        return error_failed("the report changed while it was being exported");
    TRY(read_export_at(conversion, exported));
    if (cache && rename(exported, entry) == 0)
        trim_cache(cache);
    return NULL;
}

static gtl_error *read_report(const struct read_request *request, struct profile *profile)
{
    struct conversion conversion = {
        .report = request->path, .request = *request, .profile = profile};
    /* Progress is counted in bytes of the input, which those of the export are not. */
    conversion.request.advance = NULL;
    gtl_error *error = convert_and_read(&conversion);
    if (conversion.work_folder)
        remove_folder(conversion.work_folder);
    arena_free(&conversion.arena);
    return error;
}

static bool is_report(const struct probe *probe)
{
    return !probe->is_gzip && slice_starts_with(probe->head, "NVIDIA Tegra Profiler Report");
}

const struct format nsys_report_format = {"nsys_report",
                                          is_report,
                                          .read = read_report,
                                          .title = "Nsight Systems",
                                          .extensions = ".nsys-rep, .qdrep",
                                          .find_substitute = export_beside,
                                          .is_converted = true};
