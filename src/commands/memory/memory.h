/* The command `memory` is in memory.c. Its options --each and --live have a file each. */
#pragma once

#include "commands/commands.h"

gtl_error *prepare_memory_of_each_range(gtl_query *query);
gtl_error *prepare_live_memory(gtl_query *query);
