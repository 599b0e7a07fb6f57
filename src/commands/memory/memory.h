/* The variants that `memory` hands over to. */
#pragma once

#include "commands/commands.h"

gtl_error *prepare_memory_of_each_range(gtl_query *query);
gtl_error *prepare_live_memory(gtl_query *query);
