/*
 * A signal does not say whether it went to one process or to the whole group, as those of the
 * terminal, mpirun and Slurm do. The command must get each just once, so an idle process in the
 * group is asked whether it got the signal too.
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
    /* `pkill -f gputally` would otherwise pass for a signal to the group. */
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
