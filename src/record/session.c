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
#include "record/gpu/activity.h"
#include "record/gpu/libraries.h"
#include "record/job.h"
#include "record/nvtx.h"
#include "record/sampler/sampler.h"
#include "record/threads.h"
#include "record/warn.h"
#include "record/worker.h"

_Alignas(RECORDING_PAGE) unsigned generation_page[];

/* Held to start or stop workers, and taken before `lock`. The workers take neither. */
static pthread_mutex_t control = PTHREAD_MUTEX_INITIALIZER;
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static struct {
    unsigned generation;
    bool is_on;
    bool wants_samples;
    bool wants_gpu;
    bool has_tried_file;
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
    if (round == ROUND_FIRST) {
        folder_post_root(&session.folder, getpid());
        session.sampler = sampler_create(&session.folder, session.sampling.interval, true);
    }
    if (!session.sampler)
        return;
    /* Handlers run last to first, and this one must come before any that NVML has just added. */
    if (sampler_tick(session.sampler, round != ROUND_TIMED) && round != ROUND_LAST)
        atexit(stop_sampling);
    if (round == ROUND_LAST)
        sampler_destroy(session.sampler);
}

static void make_file(void)
{
    session.has_tried_file = true;
    session.file = record_file_create(&session.folder, ROLE_OF_PROCESS);
    if (!session.file)
        return;
    memcpy(session.last_path, session.file->path, sizeof session.last_path);
    if (session.wants_gpu && is_injected_by_other(CUDA_VARIABLE))
        session.file->header->gpu_state = GPU_TAKEN;
    if (session.wants_samples)
        worker_start(&session.sampling, "gputally-sample", sample,
                     number_in_variable(INTERVAL_VARIABLE, 1, DEFAULT_INTERVAL_MS) * NS_PER_MS);
}

struct record_file *session_file(unsigned *generation)
{
    pthread_mutex_lock(&lock);
    if (session.is_on && !session.has_tried_file)
        make_file();
    struct record_file *file = session.file ? record_file_hold(session.file) : NULL;
    *generation = session.generation;
    pthread_mutex_unlock(&lock);
    return file;
}

void session_stop_gpu(void)
{
    if (!LOAD(SESSION_GENERATION))
        return;
    pthread_mutex_lock(&control);
    gpu_activity_stop();
    pthread_mutex_unlock(&control);
}

static void start_gpu(void)
{
    struct record_file *file = session.wants_gpu ? session_file(&(unsigned){0}) : NULL;
    if (!file)
        return;
    gpu_activity_start(file, &session.folder);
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

/* Starting CUPTI any earlier than the program starts CUDA would change what it may fork. */
static void arrange_gpu(void)
{
    if (!session.wants_gpu)
        return;
    if (is_cuda_running())
        start_gpu();
    else
        ask_for_injection(CUDA_VARIABLE);
}

void session_record_gpu(void)
{
    /* Whoever holds it is starting or stopping that already, and may be our caller's caller. */
    if (pthread_mutex_trylock(&control) != 0)
        return;
    start_gpu();
    pthread_mutex_unlock(&control);
}

static void turn(bool is_on)
{
    pthread_mutex_lock(&lock);
    record_file_release(session.file);
    session.file = NULL;
    session.is_on = is_on;
    session.has_tried_file = false;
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
    arrange_gpu();
    worker_do_round(&session.sampling);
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
    if (session.file)
        STORE(session.file->header->ended, monotonic_now());
    pthread_mutex_unlock(&lock);
}

void gtl_record_stop(void)
{
    pthread_mutex_lock(&control);
    mark_end();
    gpu_activity_stop();
    worker_stop(&session.sampling);
    turn(false);
    pthread_mutex_unlock(&control);
}

/* A launcher from another installation injects a second copy of us, which holds the GPU work. */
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
    worker_do_round(&session.sampling);
    pthread_mutex_unlock(&control);
}

char *gtl_record_path(void)
{
    pthread_mutex_lock(&lock);
    char *path = session.last_path[0] ? strdup(session.last_path) : NULL;
    pthread_mutex_unlock(&lock);
    return path;
}

/* The program's own handlers run between ours, and what they record is left out. */
static struct thread_state *forking_state;

static void before_fork(void)
{
    nvtx_lock();
    threads_lock();
    pthread_mutex_lock(&lock);
    forking_state = own_state;
    own_state = &busy_state;
}

static void after_fork_in_parent(void)
{
    own_state = forking_state;
    pthread_mutex_unlock(&lock);
    threads_unlock();
    nvtx_unlock();
}

/* The child gets a file of its own once it has something to write. */
static void after_fork_in_child(void)
{
    after_fork_in_parent();
    control = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    session.sampling = (struct worker){0};
    session.last_path[0] = '\0';
    workers_forget();
    gpu_activity_forget();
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
