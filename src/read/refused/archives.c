/* This file recognises archives. The files in one would otherwise be read as a single profile. */
#include <stdlib.h>

#include "read/format.h"

#define TAR_BLOCK 512
#define TAR_CHECKSUM_AT 148
#define TAR_CHECKSUM_SIZE 8

static const struct {
    const char *magic;
    struct archive archive;
} archives[] = {
    {"PK\3\4", {"a zip archive", "unzip"}},
    {"7z\xbc\xaf\x27\x1c", {"a 7-Zip archive", "7z x"}},
    {"Rar!\x1a\7", {"a RAR archive", "unrar x"}},
    {"070701", {"a cpio archive", "cpio -idF"}},
    {"070707", {"a cpio archive", "cpio -idF"}},
    {"\xc7\x71", {"a cpio archive", "cpio -idF"}},
    {"!<arch>\n", {"an ar archive", "ar x"}},
    {"\xfd\x37\x7a\x58\x5a", {"compressed with xz, and may be an archive", "unxz -k"}},
    {"BZh91AY&SY", {"compressed with bzip2, and may be an archive", "bunzip2 -k"}},
    {"\x28\xb5\x2f\xfd", {"compressed with zstd, and may be an archive", "unzstd"}},
};

/* The oldest kind of tar has no magic word, but every kind has this checksum. */
static bool is_tar(struct slice head)
{
    if (head.length < TAR_BLOCK || !memchr(head.start, 0, TAR_BLOCK))
        return false;
    char stated[TAR_CHECKSUM_SIZE + 1] = "";
    memcpy(stated, head.start + TAR_CHECKSUM_AT, TAR_CHECKSUM_SIZE);
    long sum = (long)' ' * TAR_CHECKSUM_SIZE;
    for (size_t i = 0; i < TAR_BLOCK; i++)
        if (i < TAR_CHECKSUM_AT || i >= TAR_CHECKSUM_AT + TAR_CHECKSUM_SIZE)
            sum += (unsigned char)head.start[i];
    return strtol(stated, NULL, 8) == sum;
}

const struct archive *identify_archive(struct slice head)
{
    static const struct archive tar = {"a tar archive", "tar -xf"};
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        if (slice_starts_with(head, archives[i].magic))
            return &archives[i].archive;
    return is_tar(head) ? &tar : NULL;
}
