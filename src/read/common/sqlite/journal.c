/* This file copies a database with a pending journal, so that SQLite can recover the copy. */
#include "read/common/sqlite/pages.h"

#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const uint8_t rollback_magic[] = {0xd9, 0xd5, 0x05, 0xf9, 0x20, 0xa1, 0x63, 0xd7};

static gtl_error *copy_file(const char *from, const char *to)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    int out = in < 0 ? -1 : open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    gtl_error *error = out < 0 ? error_errno("cannot copy it") : copy_descriptor(in, out);
    if (in >= 0)
        close(in);
    if (out >= 0)
        close(out);
    return error;
}

/* A negative offset counts from the end of the file. */
static gtl_error *find_magic(const char *path, off_t offset, bool *is_there)
{
    uint8_t bytes[sizeof rollback_magic];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_errno("cannot open its journal");
    *is_there = lseek(fd, offset, offset < 0 ? SEEK_END : SEEK_SET) >= 0 &&
                read(fd, bytes, sizeof bytes) == sizeof bytes &&
                !memcmp(bytes, rollback_magic, sizeof bytes);
    close(fd);
    return NULL;
}

static gtl_error *copy_both(struct arena *arena, const char *journal, const char *suffix,
                            struct journal_copy *copy)
{
    const char *original = copy->path;
    TRY(make_private_folder(arena, &copy->folder));
    const char *journal_copy = arena_printf(arena, "%s/copy%s", copy->folder, suffix);
    CHECK_ALLOC(journal_copy && (copy->path = arena_printf(arena, "%s/copy", copy->folder)));
    TRY(copy_file(journal, journal_copy));
    /* A journal that ends in the magic names a super-journal, which SQLite would delete. */
    bool names_a_file = false;
    TRY(find_magic(journal_copy, -(off_t)sizeof rollback_magic, &names_a_file));
    if (names_a_file)
        return error_failed("its journal is of a transaction over several databases");
    return copy_file(original, copy->path);
}

gtl_error *copy_if_journal_pending(struct arena *arena, const char *path, struct journal_copy *copy)
{
    enum { WRITE_AHEAD, ROLLBACK };
    static const char *const suffixes[] = {[WRITE_AHEAD] = "-wal", [ROLLBACK] = "-journal"};
    struct stat status;
    if (stat(path, &status) != 0)
        return error_errno("cannot open");
    *copy = (struct journal_copy){NULL, path, (uint64_t)status.st_size};
    /* The journal lies beside the target of a link. A deleted file has none. */
    char target[PATH_MAX];
    if (!realpath(path, target))
        return NULL;
    for (size_t i = 0; i < COUNT_OF(suffixes); i++) {
        const char *journal = arena_printf(arena, "%s%s", target, suffixes[i]);
        CHECK_ALLOC(journal);
        bool is_pending = stat(journal, &status) == 0 && S_ISREG(status.st_mode) && status.st_size;
        if (is_pending && i == ROLLBACK)
            TRY(find_magic(journal, 0, &is_pending));
        if (!is_pending)
            continue;
        copy->bytes += (uint64_t)status.st_size;
        return copy_both(arena, journal, suffixes[i], copy);
    }
    return NULL;
}
