/* What happened, in sentences. */
#pragma once

#include "commands/diff/comparison.h"

/* Fills a table of kind and message. `stalls` is already filled. */
gtl_error *add_headline(gtl_table *headline, const struct comparison *comparison,
                        const gtl_table *stalls);

/* Adds the sentence as a row, and frees it. */
gtl_error *add_sentence(gtl_table *headline, const char *kind, struct text *sentence);
