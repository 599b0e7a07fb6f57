/* Whether this process is being recorded, and where to. */
#pragma once

#include "record/file.h"

/*
 * Changes whenever the answer of session_file does. It has a page of its own, which the kernel
 * clears in a child: 0 means that it was forked without our handlers, and must write nothing.
 */
extern unsigned generation_page[RECORDING_PAGE / sizeof(unsigned)];
#define SESSION_GENERATION generation_page[0]

/* The process's file, made when first asked for, for the caller to release. NULL without one. */
struct record_file *session_file(unsigned *generation);
/* What the driver's call into the injected library asks for. */
void session_record_gpu(void);
void session_stop_gpu(void);
