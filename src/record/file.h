/*
 * This module writes one file of a recording. It does so through shared mappings, so what a process
 * has stored outlives it. No descriptor stays open, since the program may close or reuse any.
 */
#pragma once

#include <errno.h>
#include <sys/stat.h>

#include "record/folder.h"

struct record_file {
    char path[PATH_MAX];
    struct stat status;
    struct file_header *header;
    uint64_t granule; /* the page size, of which every mapping is a multiple */
    uint64_t cap;
    uint64_t reserved;
    unsigned holders;
    bool has_ranges;
};

/* Use these for members that several threads share. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* Tells whether an errno value means that no descriptor is free, which may soon pass. */
static inline bool lacks_descriptors(int fault)
{
    return fault == EMFILE || fault == ENFILE;
}

/* The caller holds the file. A failure gives NULL and errno, and a warning unless it may pass. */
struct record_file *record_file_create(const struct folder *folder, enum file_role role);
struct record_file *record_file_hold(struct record_file *file);
/* It accepts NULL. */
void record_file_release(struct record_file *file);

/*
 * Maps `size` new, zeroed bytes, a multiple of the granule. After NULL, the header says whether the
 * file has stopped for good. If it has not, the process has no free descriptor at the moment.
 */
void *record_file_extend(struct record_file *file, size_t size);

static inline void record_file_count_missed(struct record_file *file, int64_t count)
{
    __atomic_add_fetch(&file->header->missed, count, __ATOMIC_RELAXED);
}

/* Checks RLIMIT_FSIZE, because writing past it would kill the process. */
bool may_grow_to(uint64_t size);

/* Tells from its name alone whether a file of the folder was made on this host. */
bool is_named_for_host(const struct folder *folder, const char *name);
