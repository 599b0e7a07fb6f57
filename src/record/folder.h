/* A recording's folder belongs to one run. This module lets ranks agree on that without talking. */
#pragma once

#include <limits.h>

#include "record/layout.h"

struct folder {
    char path[PATH_MAX - 128]; /* absolute, with room left for the names of our files */
    uint64_t run;
    uint64_t host;
    int64_t owner;    /* the pid that claimed it for the run or the rank, if that is ours; else 0 */
    int64_t launcher; /* the pid of the `gputally record` above us, if it is on this host; else 0 */
};

/*
 * Makes a folder, or takes an empty one, or joins the other ranks or a parent process in theirs.
 * Returns 0 or an errno value; EEXIST means that it holds something else.
 */
int folder_claim(struct folder *folder, const char *path);
/* Joins the folder that `gputally record` has claimed. False if the variables name none. */
bool folder_inherit(struct folder *folder);
/* Tells whether this process or its launcher will say how it ended, unless the run is killed. */
bool folder_awaits_ending(const struct folder *folder);
/* Describes why folder_claim failed. */
const char *folder_fault(int fault);

/* A notice is a message from a process to its host's sampler, which may be in another process. */
struct notice {
    int64_t pid; /* of a root of the job's processes; else 0 */
    int64_t process_start;
    uint8_t gpu[UUID_SIZE]; /* one that the job uses */
};

void folder_notices_path(const struct folder *folder, char path[PATH_MAX]);
/* These two return false, with errno, if the file of notices cannot be opened. */
bool folder_post(const struct folder *folder, const struct notice *notice);
bool folder_post_root(const struct folder *folder, int64_t pid);
