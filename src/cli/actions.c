#include "cli/actions.h"

#include "record/launcher/launcher.h"

const struct action actions[] = {
    {"record", "run a program, and record its ranges, GPU work and resource use", record_command},
    {0},
};
