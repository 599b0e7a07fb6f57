/*
 * The slow parser for what PyTorch writes that is not JSON: unescaped quotes, backslashes and
 * control characters, bare words, missing values and quotes, and stray commas. It tells where a
 * broken value ends by what follows it. The text is padded as for json.h.
 */
#pragma once

#include "read/trace/event.h"

/* The `{` of the next thing in [from, end) that looks like an event, or NULL. */
const char *find_event_start(const char *from, const char *end);

/* The `]` that closes the event array, after a damaged last event; or NULL. */
const char *find_array_end(const char *from, const char *end);

/* Steps over the event whose `{` is at `*at`, which must close before `limit`. */
bool repair_event(const char **at, const char *limit, struct event *event);

enum member_step { MEMBER_FOUND, MEMBER_END, MEMBER_BROKEN };

/* Inside an object: steps to the value of the next member, or past the closing `}`. */
enum member_step repair_key(const char **at, const char *limit, struct slice *key);

/* Steps over the value of a member. `in_event` says that the keys around it are an event's. */
bool repair_value(const char **at, const char *limit, bool in_event, struct json_value *value);
