/* This file defines the markers that `gputally export` writes and the trace reader looks for. */
#pragma once

/* An exported trace starts with this. Its sources' fingerprints follow in hex, with spaces. */
#define EXPORT_START "{\"gputally\":{\"sources\":\""
#define MOST_EXPORT_SOURCES 256

/* Only our own traces have these JSON keys. */
#define EXPORT_IS_LOSSY "gputallyLossy"
#define EXPORT_HOST_PROCESS "host process"
/* A call's syncs, each as [is a record, device, stream, event, use of the event]. */
#define EXPORT_SYNCS "syncs"
#define EXPORT_IS_TASK "concurrent task"
#define EXPORT_FIRST_ROW "first_row"
/* The category of the slices that mark the critical path, and the kind of their row. */
#define EXPORT_PATH "critical_path"
