/* This file turns what a header says about a failed run or lost data into notes. */
#include <errno.h>
#include <signal.h>
#include <stdlib.h>

#include "read/recording/walk.h"

static const char *describe_status(char text[static 48], int32_t status)
{
    snprintf(text, 48, status < 0 ? "died of signal %lld" : "exited with status %lld",
             llabs(status));
    return text;
}

static void note_outcome(struct notes *notes, const struct file_header *header)
{
    char status[48];
    char rank[40] = "";
    long long pid = header->pid;
    if (header->rank >= 0)
        snprintf(rank, sizeof rank, " of rank %lld", (long long)header->rank);
    /* A pool ends its workers with SIGTERM, and their handler may turn that into a status. */
    bool is_dismissed = header->is_worker && !header->is_awaited &&
                        (header->own_status == -SIGTERM || header->own_status == 128 + SIGTERM);
    /* The command may be a shell that hides the death of the program. */
    bool was_killed = header->launcher && !header->ended && !header->is_worker;
    if (header->own_status && !is_dismissed)
        notes_add(notes, NOTE_FAILED_RUN, 1, "process %lld%s %s", pid, rank,
                  describe_status(status, header->own_status));
    else if (header->command_status)
        notes_add(notes, NOTE_FAILED_RUN, 1, "the command%s %s", rank,
                  describe_status(status, header->command_status));
    else if (header->is_awaited || was_killed)
        notes_add(notes, NOTE_UNFINISHED_RUN, 1, "process %lld%s has not said how it ended", pid,
                  rank);
}

static void note_writing_faults(struct notes *notes, const struct file_header *header)
{
    int fault = header->stop_errno;
    notes_add(notes, NOTE_RECORDING_STOPPED, header->stopped != 0, "%s",
              fault == EFBIG                       ? "the file reached its size cap"
              : fault == ENOSPC || fault == EDQUOT ? "the disk was full"
              : fault == EMFILE                    ? "the program had too many open files"
                                                   : "the file could not be written");
    note_missed(notes, header, header->missed);
}

void note_missed(struct notes *notes, const struct file_header *header, int64_t count)
{
    bool is_sampler = header->role == ROLE_OF_SAMPLER;
    notes_add(notes, is_sampler ? NOTE_NOT_RECORDED : NOTE_DROPPED, count,
              "%s were missed while the program had too many open files",
              is_sampler ? "samples" : "events");
}

static void note_gpu_state(struct notes *notes, const struct file_header *header)
{
    static const char *const reasons[] = {
        [GPU_NOT_BUILT] = "gputally was built without CUPTI's headers",
        [GPU_NO_LIBRARY] = "CUPTI was not found; GPUTALLY_CUPTI can name its library",
        [GPU_TAKEN] = "another profiler had CUPTI",
        [GPU_BESIDE_NVML] = "CUDA started while NVML did; `gputally record` avoids that",
    };
    double seconds = (double)(header->last_seen - header->started) / 1e9;
    long long pid = header->pid;
    notes_add(notes, NOTE_DROPPED, header->dropped,
              "CUPTI dropped them, or did not hand them over with their times");
    if (header->gpu_state == GPU_RECORDING && !header->stopped)
        notes_add(notes, NOTE_RECORDING_STOPPED, 1,
                  "process %lld was killed or is still running, and its last GPU work is missing",
                  pid);
    else if (header->gpu_state == GPU_HANDED_OVER)
        notes_add(
            notes, NOTE_RECORDING_STOPPED, 1,
            "another profiler, such as torch.profiler, took CUPTI over %.1f s in, and has the "
            "GPU work from then on; --no-cupti leaves it all to that one",
            seconds);
    else if (header->gpu_state == GPU_REFUSED)
        notes_add(notes, header->gpu_count ? NOTE_RECORDING_STOPPED : NOTE_NOT_RECORDED, 1,
                  "GPU work is missing: CUPTI failed with error %d", header->gpu_error);
    else if (header->gpu_state < COUNT_OF(reasons) && reasons[header->gpu_state])
        notes_add(notes, NOTE_NOT_RECORDED, 1, "no GPU work: %s", reasons[header->gpu_state]);
}

void note_recording_losses(struct notes *notes, const struct file_header *header)
{
    note_outcome(notes, header);
    note_writing_faults(notes, header);
    note_gpu_state(notes, header);
}
