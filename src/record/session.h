/* Whether this process is being recorded, and where to. */
#pragma once

#include "record/file.h"

/* Changes whenever the answer of session_file does. Never 0. */
extern unsigned session_generation;

/* The process's file, made when first asked for, for the caller to release. NULL without one. */
struct record_file *session_file(unsigned *generation);
/* What the driver's call into the injected library asks for. */
void session_record_gpu(void);
