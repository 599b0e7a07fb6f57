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
    {"\x04\x22\x4d\x18", {"compressed with lz4, and may be an archive", "lz4 -dm"}},
    {"\x02\x21\x4c\x18", {"compressed with lz4, and may be an archive", "lz4 -dm"}},
    {"\x1f\x9d", {"packed with compress, and may be an archive", "uncompress"}},
    {"LZIP\1", {"compressed with lzip, and may be an archive", "lzip -dk"}},
    {"\x89LZO", {"compressed with lzop, and may be an archive", "lzop -d"}},
    {"MSCF", {"a cabinet archive", "cabextract"}},
    {"hsqs", {"a SquashFS archive", "unsquashfs"}},
    /* One layer of these two is undone before a file's content is looked at. */
    {"\x1f\x8b", {"compressed twice", "zstd -d"}},
    {"\x28\xb5\x2f\xfd", {"compressed twice", "zstd -d"}},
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

/* The digit is the level of compression. A block follows it, or the end of an empty stream. */
static bool is_bzip2(struct slice head)
{
    return head.length >= 10 && slice_starts_with(head, "BZh") && is_digit(head.start[3]) &&
           (!memcmp(head.start + 4, "1AY&SY", 6) || !memcmp(head.start + 4, "\x17rE8P\x90", 6));
}

/* This format has no magic word, but its first setting is always left as it is. */
static bool is_lzma(struct slice head)
{
    return head.length >= 13 && !memcmp(head.start, "]\0\0", 3);
}

const struct archive *identify_archive(struct slice head)
{
    static const struct archive tar = {"a tar archive", "tar -xf"};
    static const struct archive bzip2 = {"compressed with bzip2, and may be an archive",
                                         "bunzip2 -k"};
    static const struct archive lzma = {"compressed with lzma, and may be an archive", "unlzma -k"};
    for (size_t i = 0; i < COUNT_OF(archives); i++)
        if (slice_starts_with(head, archives[i].magic))
            return &archives[i].archive;
    return is_bzip2(head) ? &bzip2 : is_lzma(head) ? &lzma : is_tar(head) ? &tar : NULL;
}
