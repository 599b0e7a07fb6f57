/* The variants that `memory` hands over to. */
#pragma once

#include "query/analysis.h"

gtl_error *prepare_memory_of_each_block(gtl_query *query);
gtl_error *prepare_live_memory(gtl_query *query);
