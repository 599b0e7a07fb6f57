/* A recording's folder, which belongs to one run. Ranks settle that without talking to each other.
 */
#pragma once

#include <limits.h>

#include "record/layout.h"

struct folder {
    char path[PATH_MAX - 128]; /* absolute, with room left for the names of our files */
    uint64_t run;
};

/*
 * Makes a folder, or takes an empty one, or joins the other ranks or a parent process in theirs.
 * Returns 0 or an errno value; EEXIST means that it holds something else.
 */
int folder_claim(struct folder *folder, const char *path);
/* Joins the folder that `gputally record` has claimed. False if the variables name none. */
bool folder_inherit(struct folder *folder);
/* Why folder_claim failed. */
const char *folder_fault(int fault);

/* What the processes of one host tell its sampler, whichever process that is in. */
struct notice {
    int64_t pid; /* of a root of the job's processes; else 0 */
    int64_t process_start;
    uint8_t gpu[UUID_SIZE]; /* one that the job uses */
};

void folder_notices_path(const struct folder *folder, char path[PATH_MAX]);
void folder_post(const struct folder *folder, const struct notice *notice);
void folder_post_root(const struct folder *folder, int64_t pid);
