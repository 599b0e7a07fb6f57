/*
 * When much of the time is in kernels of the category `other`, `summary` says so, and gives the
 * command that puts the largest of them into a category.
 */
#pragma once

#include "base/terminal.h"
#include "commands/commands.h"

void add_rule_hint_table(gtl_query *query);
/* Gives `hint` one row or none. A row of `kernels` is a short name, category, count and total. */
gtl_error *find_rule_hint(gtl_table *hint, const struct query_results *results,
                          const struct tally *kernels, const gtl_table *categories);
void add_rule_hint(const struct page *page, const gtl_table *hint);
