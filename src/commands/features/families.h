/* The family of architectures that a model belongs to. */
#pragma once

#include "base/table.h"

/* `own` is the user's table, with the columns model and model_family; it may be empty. */
const char *family_of(const gtl_table *own, const char *model);
