/*
 * The signal probe is an idle process in the launcher's group. The terminal, mpirun and Slurm
 * signal the whole group, and the launcher must not pass such a signal on a second time. Since a
 * signal does not say where it was sent, the launcher asks the probe whether it got it too.
 */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "cli/record/launcher.h"

#define PATIENCE_NS 20000000 /* Slurm signals one process after another */

static void answer_questions(int channel)
{
    for (unsigned char number; read(channel, &number, 1) == 1;) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        bool got_it = sigtimedwait(&only, NULL, &(struct timespec){0, PATIENCE_NS}) > 0;
        send(channel, &got_it, 1, MSG_NOSIGNAL);
    }
}

struct side_process start_signal_probe(char *const *command)
{
    struct side_process probe = fork_side_process("signal-probe");
    if (probe.pid)
        return probe;
    /* It blanks its command line, or `pkill -f gputally` would look like a signal to the group. */
    while (command[1])
        command++;
    memset(program_invocation_name, 0,
           (size_t)(*command + strlen(*command) - program_invocation_name));
    answer_questions(probe.channel);
    _exit(0);
}

bool went_to_group(const struct side_process *probe, int signal_number)
{
    bool got_it = false;
    return probe->pid > 0 &&
           send(probe->channel, &(unsigned char){(unsigned char)signal_number}, 1, MSG_NOSIGNAL) ==
               1 &&
           read(probe->channel, &got_it, 1) == 1 && got_it;
}
