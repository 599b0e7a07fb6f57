#include "record/session.h"

#include <dlfcn.h>
#include <errno.h>
#include <gputally/record.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/system.h"
#include "record/clock.h"
#include "record/endings.h"
#include "record/gpu/activity.h"
#include "record/gpu/libraries.h"
#include "record/imports.h"
#include "record/job.h"
#include "record/nvtx.h"
#include "record/sampler/sampler.h"
#include "record/threads.h"
#include "record/warn.h"
#include "record/worker.h"

_Alignas(RECORDING_PAGE) unsigned generation_page[];

/* `control` is held to start or stop workers, and is taken before `lock`. Workers take neither. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    unsigned generation;
    pid_t pid; /* a child of vfork sees this memory too */
    int64_t missed;
    bool is_on;
    bool wants_samples;
    bool wants_gpu;
    bool has_tried_file;
    enum { SAMPLER_AT_WORK, SAMPLER_NEW, SAMPLER_STARTING } sampler_phase;
    struct folder folder;
    struct record_file *file;
    char last_path[PATH_MAX];
    struct worker sampling;
    struct sampler *sampler;
} session;

static void stop_sampling(void)
{
    if (!LOAD(SESSION_GENERATION))
        return;
    pthread_mutex_lock(&control);
    worker_stop(&session.sampling);
    pthread_mutex_unlock(&control);
}

static void sample(enum round round)
{
    static bool is_announced;
    if (round == ROUND_FIRST) {
        /* This returns once no thread holds the loader's lock, which loading NVML needs. */
        dladdr(&session, &(Dl_info){0});
        STORE(session.sampler_phase, SAMPLER_STARTING);
        session.sampler = sampler_create(&session.folder, session.sampling.interval, true);
    }
    if (round == ROUND_FIRST || !is_announced)
        is_announced = folder_post_root(&session.folder, getpid());
    /* Exit handlers run in reverse order, and sampling must stop before those of NVML run. */
    if (session.sampler && sampler_tick(session.sampler, round != ROUND_TIMED) &&
        round != ROUND_LAST)
        atexit(stop_sampling);
    STORE(session.sampler_phase, SAMPLER_AT_WORK);
    if (session.sampler && round == ROUND_LAST)
        sampler_destroy(session.sampler);
}

static void make_file(void)
{
    session.file = record_file_create(&session.folder, ROLE_OF_PROCESS);
    session.has_tried_file = session.file || !lacks_descriptors(errno);
    if (!session.file)
        return;
    record_file_count_missed(session.file,
                             __atomic_exchange_n(&session.missed, 0, __ATOMIC_RELAXED));
    memcpy(session.last_path, session.file->path, sizeof session.last_path);
    if (session.wants_gpu && is_injected_by_other(CUDA_VARIABLE))
        session.file->header->gpu_state = GPU_TAKEN;
    if (!session.wants_samples)
        return;
    STORE(session.sampler_phase, SAMPLER_NEW);
    if (!worker_start(&session.sampling, "gputally-sample", sample,
                      number_in_variable(INTERVAL_VARIABLE, 1, DEFAULT_INTERVAL_MS) * NS_PER_MS))
        STORE(session.sampler_phase, SAMPLER_AT_WORK);
}

static struct record_file *hold_file(unsigned *generation)
{
    pthread_mutex_lock(&lock);
    if (session.is_on && !session.has_tried_file)
        make_file();
    struct record_file *file = session.file ? record_file_hold(session.file) : NULL;
    *generation = session.is_on && !session.has_tried_file ? NO_GENERATION : session.generation;
    pthread_mutex_unlock(&lock);
    return file;
}

/*
 * A thread waits for NVML to start, so that it does not go on to start CUDA meanwhile. If the
 * sampler does not even begin, the thread may be in a library's constructor, holding it up.
 */
static void await_sampler(void)
{
    int fault = errno;
    int64_t start = monotonic_now();
    for (int phase;
         (phase = LOAD(session.sampler_phase)) != SAMPLER_AT_WORK &&
         monotonic_now() < start + (phase == SAMPLER_NEW ? 100 * NS_PER_MS : WORKER_PATIENCE);)
        nanosleep(&(struct timespec){0, NS_PER_MS / 10}, NULL);
    errno = fault;
}

struct record_file *session_file(unsigned *generation)
{
    struct record_file *file = hold_file(generation);
    await_sampler();
    return file;
}

void session_count_missed(void)
{
    __atomic_add_fetch(&session.missed, 1, __ATOMIC_RELAXED);
}

void session_stop_gpu(void)
{
    if (!LOAD(SESSION_GENERATION))
        return;
    pthread_mutex_lock(&control);
    gpu_activity_stop();
    guard_signals(false);
    pthread_mutex_unlock(&control);
}

static void start_gpu(bool is_inside_init)
{
    if (!session.wants_gpu)
        return;
    /* If NVML is starting, it is waiting for this very cuInit, so we cannot wait for it. */
    bool is_alone = pthread_mutex_trylock(&vendor_start_lock) == 0;
    unsigned generation;
    struct record_file *file = hold_file(&generation);
    if (generation == NO_GENERATION) {
        session_count_missed();
    } else if (file && !is_alone) {
        STORE(file->header->gpu_state, GPU_BESIDE_NVML);
    } else if (file && gpu_activity_start(file, &session.folder, is_inside_init)) {
        watch_endings();
        guard_signals(true);
    }
    if (is_alone)
        pthread_mutex_unlock(&vendor_start_lock);
    record_file_release(file);
    atexit(session_stop_gpu);
}

/* Has NVTX, or the driver, call this library when the program first uses it. */
static void ask_for_injection(const char *name)
{
    Dl_info library;
    char path[PATH_MAX];
    if (!variable(name) && dladdr(&session, &library) && realpath(library.dli_fname, path))
        setenv(name, path, true);
}

/* CUPTI must not start CUDA before the program does, or its forked children could not use CUDA. */
static void arrange_gpu(void)
{
    if (!session.wants_gpu)
        return;
    if (is_cuda_running())
        start_gpu(false);
    else
        ask_for_injection(CUDA_VARIABLE);
}

void session_record_gpu(void)
{
    /* Whoever holds the lock is already starting or stopping CUPTI, possibly on this thread. */
    if (pthread_mutex_trylock(&control) != 0)
        return;
    start_gpu(true);
    pthread_mutex_unlock(&control);
}

static void turn(bool is_on)
{
    pthread_mutex_lock(&lock);
    record_file_release(session.file);
    session.file = NULL;
    session.is_on = is_on;
    session.has_tried_file = false;
    STORE(session.missed, 0);
    STORE(session.pid, getpid());
    STORE(SESSION_GENERATION, ++session.generation);
    pthread_mutex_unlock(&lock);
}

static int start(const char *folder, unsigned flags)
{
    if (session.is_on)
        return EALREADY;
    int fault = folder_claim(&session.folder, folder);
    if (fault)
        return fault;
    session.wants_samples = !(flags & GTL_NO_SAMPLES);
    session.wants_gpu = !(flags & GTL_NO_CUPTI);
    turn(true);
    record_file_release(session_file(&(unsigned){0}));
    if (!session.file) {
        turn(false);
        return EIO;
    }
    watch_endings();
    worker_do_round(&session.sampling, WORKER_PATIENCE);
    arrange_gpu();
    return 0;
}

int gtl_record_start(const char *folder, unsigned flags)
{
    pthread_mutex_lock(&control);
    int fault = start(folder, flags);
    pthread_mutex_unlock(&control);
    return fault;
}

static void mark_end(void)
{
    pthread_mutex_lock(&lock);
    session.wants_samples = false;
    /* This is the last chance for a file that lacked a descriptor so far. */
    if (LOAD(session.missed) && !session.has_tried_file)
        make_file();
    if (session.file) {
        STORE(session.file->header->ended, monotonic_now());
        STORE(session.file->header->is_awaited, false);
    } else if (LOAD(session.missed)) {
        warn("process %d is not recorded: it had too many open files", getpid());
    }
    pthread_mutex_unlock(&lock);
}

static bool is_own_process(void)
{
    return LOAD(SESSION_GENERATION) && LOAD(session.pid) == getpid();
}

/* Gives up after a moment, because a signal may have stopped this thread with the lock held. */
static bool lock_if_possible(void)
{
    for (int attempt = 0; attempt < 100; attempt++) {
        if (pthread_mutex_trylock(&lock) == 0)
            return true;
        nanosleep(&(struct timespec){0, NS_PER_MS}, NULL);
    }
    return false;
}

void session_conclude(int status)
{
    if (!is_own_process())
        return;
    gpu_activity_drain();
    if (!lock_if_possible())
        return;
    struct file_header *header = session.file ? session.file->header : NULL;
    /* A helper that only asks whether CUDA works may well answer by its exit status. */
    if (header && (session.folder.owner == session.pid || LOAD(session.file->has_ranges) ||
                   LOAD(header->gpu_count)))
        STORE(header->own_status, status);
    /* Only the launcher can tell whether a signal ended the run, or just an idle worker. */
    if (header && status >= 0) {
        STORE(header->ended, monotonic_now());
        STORE(header->is_awaited, false);
    }
    pthread_mutex_unlock(&lock);
}

void session_resume(void)
{
    if (!is_own_process())
        return;
    gpu_activity_resume();
    if (!lock_if_possible())
        return;
    if (session.file) {
        STORE(session.file->header->ended, 0);
        STORE(session.file->header->is_awaited, folder_awaits_ending(&session.folder));
    }
    pthread_mutex_unlock(&lock);
}

void gtl_record_stop(void)
{
    pthread_mutex_lock(&control);
    mark_end();
    gpu_activity_stop();
    guard_signals(false);
    worker_stop(&session.sampling);
    turn(false);
    pthread_mutex_unlock(&control);
}

/* A launcher from another installation injects its own copy of this library, which has CUPTI. */
static void flush_injected_copy(void)
{
    const char *path = variable(CUDA_VARIABLE);
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    if (!library)
        return;
    void (*flush)(void) = (void (*)(void))dlsym(library, "gtl_record_flush");
    if (flush && flush != gtl_record_flush)
        flush();
    dlclose(library);
}

void gtl_record_flush(void)
{
    flush_injected_copy();
    pthread_mutex_lock(&control);
    record_file_release(session_file(&(unsigned){0}));
    gpu_activity_flush();
    worker_do_round(&session.sampling, WORKER_PATIENCE);
    pthread_mutex_unlock(&control);
}

char *gtl_record_path(void)
{
    pthread_mutex_lock(&lock);
    char *path = session.last_path[0] ? strdup(session.last_path) : NULL;
    pthread_mutex_unlock(&lock);
    return path;
}

/* The program's own fork handlers run between ours, and what they record is left out. */
static struct thread_state *forking_state;

static void before_fork(void)
{
    nvtx_lock();
    threads_lock();
    pthread_mutex_lock(&lock);
    imports_lock();
    forking_state = own_state;
    own_state = &busy_state;
}

static void after_fork_in_parent(void)
{
    own_state = forking_state;
    imports_unlock();
    pthread_mutex_unlock(&lock);
    threads_unlock();
    nvtx_unlock();
}

/* The child gets a file of its own once it has something to write. */
static void after_fork_in_child(void)
{
    after_fork_in_parent();
    control = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    vendor_start_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    session.sampling = (struct worker){0};
    session.sampler_phase = SAMPLER_AT_WORK;
    session.last_path[0] = '\0';
    workers_forget();
    gpu_activity_forget();
    guard_signals(false);
    threads_forget();
    turn(session.is_on);
}

static void follow_variables(void)
{
    const char *output = variable(OUTPUT_VARIABLE);
    const char *sampled = variable(SAMPLED_HOST_VARIABLE);
    if (!output)
        return;
    int fault = folder_inherit(&session.folder) ? 0 : folder_claim(&session.folder, output);
    if (fault) {
        warn("process %d is not recorded: cannot use %s: %s", getpid(), output,
             folder_fault(fault));
        return;
    }
    session.is_on = true;
    session.wants_samples =
        !sampled || (strcmp(sampled, ANY_HOST) != 0 && strtoull(sampled, NULL, 16) != this_host());
    session.wants_gpu = !variable(NO_CUPTI_VARIABLE);
    watch_endings();
    if (variable(RUN_VARIABLE))
        return;
    ask_for_injection(NVTX_VARIABLE);
    arrange_gpu();
}

__attribute__((constructor)) static void load(void)
{
    int fault = errno;
    turn(false);
    if (sysconf(_SC_PAGESIZE) == sizeof generation_page)
        madvise(generation_page, sizeof generation_page, MADV_WIPEONFORK);
    fast_clock_set_up();
    threads_set_up();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    follow_variables();
    errno = fault;
}

/* The file stays mapped: other threads, and later destructors, may still end ranges. */
__attribute__((destructor)) static void unload(void)
{
    if (LOAD(SESSION_GENERATION))
        mark_end();
    stop_sampling();
}
