/*
 * The command `summary` says where each GPU's time went. summary.c makes its tables, with the help
 * of `findings`, `devices` and `steps`, and screen.c fits them onto one screen.
 */
#pragma once

#include "commands/commands.h"
#include "write/text_output.h"

/* Adds a line for each of the main kinds in a table of `steps`. */
void add_step_lines(const struct page *page, const gtl_table *steps);

void render_summary(const struct page *page, const struct printout *printout);
