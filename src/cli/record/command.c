/* This file runs the command so that it gets the same signals as it would without the launcher. */
#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/system.h"
#include "cli/record/launcher.h"
#include "record/warn.h"

/* The terminal stops the whole group, and the shell must see us stop too. */
static sigset_t passed_signals(void)
{
    sigset_t signals;
    sigfillset(&signals);
    sigdelset(&signals, SIGTSTP);
    sigdelset(&signals, SIGTTIN);
    sigdelset(&signals, SIGTTOU);
    return signals;
}

void take_over_signals(struct signal_state *before)
{
    sigset_t signals = passed_signals();
    sigprocmask(SIG_BLOCK, &signals, &before->mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &before->on_child);
}

pid_t start_command(char *const *command, const struct signal_state *before)
{
    pid_t launcher = getpid();
    pid_t child = fork();
    if (child)
        return child;
    /* The launcher cannot catch SIGKILL to pass it on, so the kernel is asked to. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != launcher)
        raise(SIGKILL);
    sigaction(SIGCHLD, &before->on_child, NULL);
    sigprocmask(SIG_SETMASK, &before->mask, NULL);
    execvp(command[0], command);
    int fault = errno;
    warn("cannot run %s: %s", command[0], strerror(fault));
    _exit(fault == ENOENT ? 127 : 126);
}

static bool is_for_command(const siginfo_t *signal, pid_t child, const struct side_process *probe)
{
    if (signal->si_signo == SIGCHLD)
        return false;
    bool has_it = went_to_group(probe, signal->si_signo) && getpgid(child) == getpgrp();
    return !has_it &&
           (signal->si_code > 0 || (signal->si_pid != getpid() && signal->si_pid != child));
}

void await_command(pid_t child, const struct side_process *probe)
{
    sigset_t signals = passed_signals();
    for (;;) {
        siginfo_t info = {0};
        if (waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) != 0 || info.si_pid)
            return;
        if (sigwaitinfo(&signals, &info) > 0 && is_for_command(&info, child, probe))
            kill(child, info.si_signo);
    }
}

void die_of(int signal_number)
{
    sigset_t only;
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    prctl(PR_SET_DUMPABLE, 0);
    signal(signal_number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, signal_number);
    raise(signal_number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
}
