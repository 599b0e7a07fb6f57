/* This module lends CUPTI the buffers for its records, and knows which of them are still out. */
#pragma once

#include "base/system.h"

#define FLUSH_INTERVAL (250 * NS_PER_MS)

/* CUPTI calls this. When out of memory `*size` is 0, and CUPTI counts the records as dropped. */
void buffers_lend(uint8_t **buffer, size_t *size, size_t *most_records);
/* Returns false for another client's buffer, which is left alone. */
bool buffers_take_back(uint8_t *buffer, bool may_free);
/* Waits briefly for buffers lent before `time`. Returns how many never came with their records. */
size_t buffers_await(int64_t time);
/* Call this in a forked child, where the list may be half changed. */
void buffers_forget(void);
