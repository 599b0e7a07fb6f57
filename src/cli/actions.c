#include "cli/actions.h"

const struct action actions[] = {
    {0},
};
