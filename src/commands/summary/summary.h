/*
 * The command `summary` says where each GPU's time went. summary.c makes its tables, with the help
 * of `findings` and `devices`, and screen.c fits them onto one screen.
 */
#pragma once

#include "commands/commands.h"
#include "write/text_output.h"

void render_summary(const struct page *page, const struct printout *printout);
