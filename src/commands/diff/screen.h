/* A comparison for people: on a terminal, or as a comment on a pull request. */
#pragma once

#include "commands/commands.h"
#include "write/text_output.h"

void render_comparison(const struct page *page, const struct printout *printout);
void render_comparison_comment(const struct page *page, const struct printout *printout);
