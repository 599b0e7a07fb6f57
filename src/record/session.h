/*
 * This folder is the recorder: the library that programs link, and that `gputally record` injects.
 * It runs inside other people's processes, so it needs only libc and must not disturb them.
 *
 * session.c decides whether and where the process is recorded, using job.c for its rank and
 * folder.c for the run's folder. Ranges arrive through ranges.c or nvtx_*.c. Each thread has a
 * state (threads.c) with a clock, with statistics (timings.c, stats.c), and with a stream
 * (stream.c) into the process's file (file.c, layout.h). The folders gpu and sampler add GPU work
 * and samples from worker threads. endings.c finishes the file as the process ends.
 */
#pragma once

#include "record/file.h"

/*
 * The generation changes whenever the result of session_file does. It has a page of its own, which
 * the kernel clears in a child, so 0 means a fork without our handlers. Such a child writes
 * nothing.
 */
extern unsigned generation_page[RECORDING_PAGE / sizeof(unsigned)];
#define SESSION_GENERATION generation_page[0]
#define NO_GENERATION (UINT_MAX - 1)

/*
 * Returns the process's file for the caller to release, or NULL. The first call makes it. If that
 * fails for lack of a descriptor, `*generation` is NO_GENERATION, and the next call tries again.
 */
struct record_file *session_file(unsigned *generation);
/* Counts a range, or the start of CUDA, that came while the file could not be made. */
void session_count_missed(void);

/* The driver's call into the injected library ends up here. */
void session_record_gpu(void);
void session_stop_gpu(void);

/*
 * Writes the last GPU work and notes how the process is about to end: with that exit status, or
 * minus a signal. A signal handler may call it. If the process lives on, call session_resume.
 */
void session_conclude(int status);
void session_resume(void);
