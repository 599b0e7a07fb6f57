/*
 * This program is there to be recorded, and does what its arguments say: `push:a sleep:10 pop`. The
 * words repeat:N, thread and fork act on the words up to their `]`.
 */
#include <cuda.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <gputally/record.h>
#include <nvtx3/nvToolsExt.h>
#include <nvtx3/nvToolsExtPayload.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../stand_ins/stand_in.h"

#define DEEPEST 64
#define IS(text) (strcmp(word->verb, text) == 0)

struct word {
    const char *verb;
    const char *text;
    const char *more;
    long number;
};

/* Shared, so that one thread can end what another began. */
static nvtxRangeId_t started[DEEPEST];
static size_t started_count;
static gtl_range tasks[DEEPEST];
static size_t task_count;
static _Thread_local gtl_range begun[DEEPEST];
static _Thread_local size_t begun_count;
static _Thread_local pthread_t threads[DEEPEST];
static _Thread_local size_t thread_count;

/* Each byte is a character, and `~` a letter from beyond 16 bits. */
static const wchar_t *widen(const char *text)
{
    static _Thread_local wchar_t wide[64];
    for (size_t i = 0; i <= strlen(text); i++)
        wide[i] = text[i] == '~' ? 0x1d6fc : (unsigned char)text[i];
    return wide;
}

static nvtxEventAttributes_t event_of(const struct word *word, nvtxDomainHandle_t domain)
{
    nvtxEventAttributes_t event = {NVTX_VERSION, NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                   .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                   .message.ascii = word->text};
    if (strstr(word->verb, "-registered")) {
        event.messageType = NVTX_MESSAGE_TYPE_REGISTERED;
        event.message.registered = strstr(word->verb, "-wide")
                                       ? nvtxDomainRegisterStringW(domain, widen(word->text))
                                       : nvtxDomainRegisterStringA(domain, word->text);
    } else if (strstr(word->verb, "-wide")) {
        event.messageType = NVTX_MESSAGE_TYPE_UNICODE;
        event.message.unicode = widen(word->text);
    }
    return event;
}

/* push-ex:NAME:DOMAIN, with -wide or -registered after the verb; the same for start-ex. */
static void use_attributes(const struct word *word)
{
    nvtxDomainHandle_t domain = !word->more                   ? NULL
                                : strstr(word->verb, "-wide") ? nvtxDomainCreateW(widen(word->more))
                                                              : nvtxDomainCreateA(word->more);
    nvtxEventAttributes_t event = event_of(word, domain);
    if (word->verb[0] == 'p')
        domain ? nvtxDomainRangePushEx(domain, &event) : nvtxRangePushEx(&event);
    else
        started[started_count++] =
            domain ? nvtxDomainRangeStartEx(domain, &event) : nvtxRangeStartEx(&event);
}

/* push-payload:NAME, start-payload:NAME and their ends. Without a name, the schema is unknown. */
static void use_payload(const struct word *word)
{
    struct payload {
        char tag;
        int32_t number;
        const char *message;
    } payload = {.message = word->text};
    nvtxPayloadSchemaEntry_t entries[] = {
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_CHAR},
        {.type = NVTX_PAYLOAD_ENTRY_TYPE_INT32},
        {NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_POINTER,
         .type = NVTX_PAYLOAD_ENTRY_TYPE_CSTRING, .offset = offsetof(struct payload, message)}};
    nvtxPayloadSchemaAttr_t schema = {
        NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_TYPE | NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES |
            NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES,
        .type = NVTX_PAYLOAD_SCHEMA_TYPE_STATIC, .entries = entries, .numEntries = 3};
    if (word->more) { /* the schema has this name, and no entry is the message */
        schema.fieldMask |= NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME;
        schema.name = word->more;
        entries[2].flags = NVTX_PAYLOAD_ENTRY_FLAG_POINTER;
    }
    nvtxPayloadData_t data = {word->text ? nvtxPayloadSchemaRegister(NULL, &schema) : 77,
                              sizeof payload, &payload};
    if (IS("push-payload"))
        nvtxRangePushPayload(NULL, &data, 1);
    else if (IS("pop-payload"))
        nvtxRangePopPayload(NULL, &data, 1);
    else if (IS("start-payload"))
        started[started_count++] = nvtxRangeStartPayload(NULL, &data, 1);
    else
        nvtxRangeEndPayload(NULL, started[--started_count], &data, 1);
}

static bool use_nvtx(const struct word *word)
{
    if (IS("push"))
        nvtxRangePushA(word->text);
    else if (IS("push-wide"))
        nvtxRangePushW(widen(word->text));
    else if (IS("pop"))
        word->text ? nvtxDomainRangePop(nvtxDomainCreateA(word->text)) : nvtxRangePop();
    else if (IS("start"))
        started[started_count++] = nvtxRangeStartA(word->text);
    else if (IS("start-wide"))
        started[started_count++] = nvtxRangeStartW(widen(word->text));
    else if (IS("end") && word->text)
        nvtxDomainRangeEnd(nvtxDomainCreateA(word->text), started[--started_count]);
    else if (IS("end"))
        nvtxRangeEnd(started[--started_count]);
    else if (IS("mark"))
        nvtxMarkA(word->text);
    else if (strstr(word->verb, "-ex"))
        use_attributes(word);
    else if (strstr(word->verb, "-payload"))
        use_payload(word);
    else
        return false;
    return true;
}

static void print_stats(void)
{
    gtl_stats *stats = gtl_stats_take();
    for (const gtl_stat *row = stats->rows; row < stats->rows + stats->count; row++)
        printf("%s,%ld,%ld,%ld,%ld,%.3f,%.1f,%.3f\n", row->name, row->host.count,
               row->host.total_ns, row->host.min_ns, row->host.max_ns, row->host.mean_ns,
               row->host.median_ns, row->host.stddev_ns);
    free(stats);
}

static void begin_unique_ranges(long count)
{
    char name[32];
    for (long i = 0; i < count; i++) {
        snprintf(name, sizeof name, "name %ld", i);
        GTL_SCOPE(GTL_BASIC, name);
    }
}

static bool use_library(const struct word *word)
{
    if (IS("begin"))
        begun[begun_count++] =
            gtl_begin(word->more ? gtl_level_named(word->more) : GTL_BASIC, word->text);
    else if (IS("finish"))
        gtl_end(&begun[--begun_count]);
    else if (IS("task"))
        tasks[task_count++] = gtl_begin_with(GTL_BASIC, word->text, GTL_CONCURRENT);
    else if (IS("task-done"))
        gtl_end(&tasks[word->number]);
    else if (IS("unique"))
        begin_unique_ranges(word->number);
    else if (IS("level"))
        gtl_set_level(gtl_level_named(word->text));
    else if (IS("record"))
        printf("%s\n", strerror(gtl_record_start(word->text, 0)));
    else if (IS("stop"))
        gtl_record_stop();
    else if (IS("stats"))
        print_stats();
    else
        return false;
    return true;
}

/* profiler:STYLE starts the stand-in profiler, which an earlier `import` has loaded. */
static void use_profiler(const struct word *word)
{
    bool (*start)(const char *) = dlsym(RTLD_DEFAULT, "stand_in_start_profiler");
    int (*stop)(void) = dlsym(RTLD_DEFAULT, "stand_in_stop_profiler");
    if (!word->text)
        printf("the profiler saw %d\n", stop());
    else if (!start(word->text))
        printf("CUPTI is taken\n");
}

/* kernel:NAME:MICROSECONDS, and so on. `device:N` chooses where. */
static bool use_gpu(const struct word *word)
{
    static const char *const kinds[] = {"call", "kernel", "graph", "copy",
                                        "peer", "fill",   "lose",  "botch"};
    static uint32_t device;
    for (enum work_kind kind = WORK_KERNEL; kind <= WORK_INCOMPLETE; kind++) {
        if (!IS(kinds[kind]))
            continue;
        cuInit(0);
        stand_in_submit((struct work){
            kind, word->text, word->more ? strtol(word->more, NULL, 10) : 10, .device = device});
        return true;
    }
    if (IS("device"))
        device = (uint32_t)word->number;
    else if (IS("init"))
        cuInit(0);
    else if (IS("sync"))
        stand_in_synchronise();
    else if (IS("import"))
        dlopen(word->text, RTLD_LAZY | RTLD_GLOBAL);
    else if (IS("profiler") || IS("profiler-stop"))
        use_profiler(word);
    else
        return false;
    return true;
}

static void spin(long milliseconds)
{
    for (clock_t end = clock() + milliseconds * (CLOCKS_PER_SEC / 1000); clock() < end;)
        ;
}

static void print_peak_memory(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("%ld\n", usage.ru_maxrss * 1024);
}

static void reopen_descriptors(const char *path)
{
    for (int fd = 3; fd < 20; fd++)
        close(fd);
    for (int fd = 3; fd < 20; fd++)
        open(path, O_RDWR | O_CREAT, 0600);
}

static void mark_briefly(int signal_number)
{
    (void)signal_number;
    nvtxRangePushA("handler"); /* NOLINT(*signal-handler,cert-*): some programs do it regardless */
    nvtxRangePop();            /* NOLINT(*signal-handler,cert-*) */
}

static void mark_around_fork(void)
{
    mark_briefly(0);
}

static void fork_without_handlers(void)
{
    if (!syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0)) {
        mark_briefly(0);
        exit(0);
    }
}

/* descriptors:0 leaves the process none to open, and descriptors:100 ends that. */
static void limit_descriptors(long count)
{
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = (rlim_t)count;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static void say_caught(int signal_number)
{
    (void)signal_number;
    (void)!write(STDOUT_FILENO, "caught\n", strlen("caught\n"));
}

/* handle:N:catch, handle:N:ignore and handle:N:default print what the signal's handling was. */
static void handle_signal(const struct word *word)
{
    struct sigaction shown;
    sigaction((int)word->number, NULL, &shown);
    sighandler_t before = signal((int)word->number, word->more[0] == 'c'   ? say_caught
                                                    : word->more[0] == 'i' ? SIG_IGN
                                                                           : SIG_DFL);
    dprintf(STDOUT_FILENO, "%s\n",
            before != shown.sa_handler ? "inconsistent"
            : before == SIG_DFL        ? "default"
            : before == SIG_IGN        ? "ignore"
            : before == say_caught     ? "catch"
                                       : "foreign");
}

/* After the word `coarse`, the monotonic clock moves in steps of a millisecond. */
static bool is_clock_coarse;

__attribute__((visibility("default"))) int clock_gettime(clockid_t clock_id, struct timespec *tp)
{
    static int (*next)(clockid_t, struct timespec *);
    if (!__atomic_load_n(&next, __ATOMIC_RELAXED))
        __atomic_store_n(&next, dlsym(RTLD_NEXT, "clock_gettime"), __ATOMIC_RELAXED);
    int result = __atomic_load_n(&next, __ATOMIC_RELAXED)(clock_id, tp);
    if (clock_id == CLOCK_MONOTONIC && __atomic_load_n(&is_clock_coarse, __ATOMIC_RELAXED))
        tp->tv_nsec -= tp->tv_nsec % 1000000;
    return result;
}

/* These are rare ways in which a program can get in the recorder's way. */
static void be_awkward(const struct word *word)
{
    if (IS("reopen")) {
        reopen_descriptors(word->text);
    } else if (IS("alarms")) {
        sigaction(SIGALRM, &(struct sigaction){.sa_handler = mark_briefly, .sa_flags = SA_RESTART},
                  NULL);
        ualarm((useconds_t)word->number, (useconds_t)word->number);
    } else if (IS("descriptors")) {
        limit_descriptors(word->number);
    } else if (IS("handle")) {
        handle_signal(word);
    } else if (IS("coarse")) {
        __atomic_store_n(&is_clock_coarse, true, __ATOMIC_RELAXED);
    } else if (IS("raw-fork")) {
        fork_without_handlers();
    } else if (IS("end-main")) {
        pthread_exit(NULL);
    } else {
        abort();
    }
}

/* This runs before any library is set up, so these handlers run between the recorder's own. */
static void add_fork_handlers(int count, char **arguments)
{
    if (count > 1 && strcmp(arguments[1], "mark:forks") == 0)
        pthread_atfork(mark_around_fork, mark_around_fork, mark_around_fork);
}
__attribute__((section(".preinit_array"),
               used)) static void (*const early)(int, char **) = add_fork_handlers;

static void use_system(const struct word *word)
{
    if (IS("sleep"))
        usleep((unsigned)word->number * 1000);
    else if (IS("spin"))
        spin(word->number);
    else if (IS("allocate"))
        (void)mmap(NULL, (size_t)word->number * 1000000, PROT_WRITE,
                   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    else if (IS("name"))
        prctl(PR_SET_NAME, word->text);
    else if (IS("join"))
        pthread_join(threads[--thread_count], NULL);
    else if (IS("wait"))
        wait(NULL);
    else if (IS("kill"))
        kill(getpid(), word->text ? (int)word->number : SIGKILL);
    else if (IS("exit"))
        exit((int)word->number);
    else if (IS("exec"))
        execv(word->text, (char *[]){"program", NULL});
    else if (IS("quit"))
        quick_exit((int)word->number);
    else if (IS("leave"))
        _exit((int)word->number);
    else if (IS("say"))
        dprintf(STDOUT_FILENO, "%s\n", word->text);
    else if (IS("errno") && word->text)
        errno = (int)word->number;
    else if (IS("errno"))
        printf("%d\n", errno);
    else if (IS("peak"))
        print_peak_memory();
    else
        be_awkward(word);
}

static bool opens_block(const struct word *word)
{
    return IS("repeat") || IS("thread") || IS("fork");
}

static void *act(void *first)
{
    for (struct word *word = first; word->verb && !IS("]"); word++) {
        for (long i = 0; IS("repeat") && i < word->number; i++)
            act(word + 1);
        if (IS("thread"))
            pthread_create(&threads[thread_count++], NULL, act, word + 1);
#ifdef __SANITIZE_ADDRESS__
        /* Its allocator hangs in a child if another thread, such as a new sampler, was in it. */
        if (IS("fork"))
            usleep(140000);
#endif
        if (IS("fork") && !fflush(NULL) && !fork())
            exit(act(word + 1) != NULL);
        if (!opens_block(word) && !use_nvtx(word) && !use_library(word) && !use_gpu(word))
            use_system(word);
        for (int depth = opens_block(word); depth; depth += opens_block(word) - IS("]"))
            word++;
    }
    return NULL;
}

int main(int count, char **arguments)
{
    static struct word words[1024];
    if (count > (int)(sizeof words / sizeof *words))
        abort();
    for (struct word *word = words; word < words + count - 1; word++) {
        char *rest = *++arguments;
        word->verb = strsep(&rest, ":");
        word->text = strsep(&rest, ":");
        word->more = rest;
        word->number = word->text ? strtol(word->text, NULL, 10) : 0;
    }
    act(words);
    return 0;
}
