/*
 * One file of a recording. It is written through shared mappings, so what a process has stored
 * outlives it. No descriptor stays open: the program may close or reuse any of them.
 */
#pragma once

#include <sys/stat.h>

#include "record/folder.h"

struct record_file {
    char path[PATH_MAX];
    struct stat status;
    struct file_header *header;
    uint64_t granule; /* of mappings */
    uint64_t cap;
    uint64_t reserved;
    unsigned holders;
};

/* For members that several threads use. */
#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_RELAXED)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELAXED)

/* The caller holds it. NULL, with a warning, if it cannot be made. */
struct record_file *record_file_create(const struct folder *folder, enum file_role role);
struct record_file *record_file_hold(struct record_file *file);
/* Takes NULL. */
void record_file_release(struct record_file *file);

/* Maps `size` new, zeroed bytes, a multiple of the granule. NULL once the file has stopped. */
void *record_file_extend(struct record_file *file, size_t size);
void record_file_stop(struct record_file *file, int fault);

/* Writing past the process's limit on files would kill it. */
bool may_grow_to(uint64_t size);
