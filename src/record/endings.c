#include "record/endings.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "record/imports.h"
#include "record/job.h"
#include "record/session.h"

static const int guarded_signals[] = {SIGINT, SIGTERM};

static pid_t guarded_process; /* a child of vfork shares this memory, but is not guarded */
static bool guards_sigterm;
static pid_t dying_process;
static int fatal_signal;

static void die_of_signal(int number)
{
    sigset_t only;
    sigemptyset(&only);
    sigaddset(&only, number);
    sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, NULL);
    pthread_sigmask(SIG_UNBLOCK, &only, NULL);
    raise(number);
}

static void on_fatal_signal(int number)
{
    struct sigaction current;
    sigaction(number, NULL, &current);
    /* A handler that was installed behind our back may call the one that it replaced. */
    if (current.sa_handler != on_fatal_signal && current.sa_handler != SIG_DFL)
        return;
    if (LOAD(guarded_process) == getpid()) {
        STORE(fatal_signal, number);
        __atomic_store_n(&dying_process, getpid(), __ATOMIC_RELEASE);
        session_conclude(-number);
    }
    die_of_signal(number);
}

static struct sigaction guard(void)
{
    struct sigaction action = {.sa_handler = on_fatal_signal, .sa_flags = SA_ONSTACK};
    sigfillset(&action.sa_mask);
    return action;
}

static bool is_guarded(int number)
{
    return (number == SIGINT || (number == SIGTERM && LOAD(guards_sigterm))) &&
           LOAD(guarded_process) == getpid();
}

void guard_signals(bool is_on)
{
    /* The kernel does not kill a container's first process for a signal that has no handler. */
    if (getpid() == 1 || (!is_on && !LOAD(guarded_process)))
        return;
    STORE(guards_sigterm, is_on && is_worker_process());
    STORE(guarded_process, is_on ? getpid() : 0);
    struct sigaction wanted = is_on ? guard() : (struct sigaction){.sa_handler = SIG_DFL};
    for (size_t i = 0; i < COUNT_OF(guarded_signals); i++) {
        struct sigaction current;
        if (is_guarded(guarded_signals[i]) == is_on &&
            sigaction(guarded_signals[i], NULL, &current) == 0 &&
            current.sa_handler == (is_on ? SIG_DFL : on_fatal_signal))
            sigaction(guarded_signals[i], &wanted, NULL);
    }
}

static int our_sigaction(int number, const struct sigaction *wanted, struct sigaction *before)
{
    struct sigaction ours = guard();
    bool wants_default = wanted && wanted->sa_handler == SIG_DFL;
    int result = sigaction(number, wants_default && is_guarded(number) ? &ours : wanted, before);
    if (result == 0 && before && before->sa_handler == on_fatal_signal)
        *before = (struct sigaction){.sa_handler = SIG_DFL};
    return result;
}

static sighandler_t our_signal(int number, sighandler_t wanted)
{
    struct sigaction before = {0};
    if (wanted == SIG_DFL && is_guarded(number))
        our_sigaction(number, &(struct sigaction){.sa_handler = SIG_DFL}, &before);
    else
        before.sa_handler = signal(number, wanted);
    return before.sa_handler == on_fatal_signal ? SIG_DFL : before.sa_handler;
}

static void before_exit(int status, void *unused)
{
    (void)unused;
    session_conclude(status & 0xff);
    /* Without our handler, which another thread is in, the process would be dead by now. */
    if (__atomic_load_n(&dying_process, __ATOMIC_ACQUIRE) == getpid())
        die_of_signal(LOAD(fatal_signal));
}

static void our_exit(int status)
{
    before_exit(status, NULL);
    _exit(status);
}

static void our_quick_exit(int status)
{
    before_exit(status, NULL);
    quick_exit(status);
}

/* An exec returns only if it has failed, and the recording then goes on. */
#define AROUND_EXEC(call) \
    session_conclude(0);  \
    int result = call;    \
    int fault = errno;    \
    session_resume();     \
    errno = fault;        \
    return result

static int our_execv(const char *path, char *const *arguments)
{
    AROUND_EXEC(execv(path, arguments));
}

static int our_execve(const char *path, char *const *arguments, char *const *variables)
{
    AROUND_EXEC(execve(path, arguments, variables));
}

static int our_execvp(const char *file, char *const *arguments)
{
    AROUND_EXEC(execvp(file, arguments));
}

static void add_exit_handler(void)
{
    on_exit(before_exit, NULL);
}

void watch_endings(void)
{
    static const struct diversion diversions[] = {
        {"_exit", _exit, our_exit},
        {"_Exit", _Exit, our_exit},
        {"quick_exit", quick_exit, our_quick_exit},
        {"execv", execv, our_execv},
        {"execve", execve, our_execve},
        {"execvp", execvp, our_execvp},
        {"sigaction", sigaction, our_sigaction},
        {"signal", signal, our_signal},
    };
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static uint64_t loads_covered;
    pthread_once(&once, add_exit_handler);
    divert_imports(diversions, COUNT_OF(diversions), &loads_covered);
}
