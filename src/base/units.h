/* These functions format quantities for people, the same way in every locale. */
#pragma once

#include "base/base.h"

/* This is returned by value, so that one printf can take several. */
struct readable {
    char text[40];
};

struct readable readable_fixed(double value, int decimals);
struct readable readable_count(int64_t count);  /* 12,345 */
struct readable readable_ns(double ns);         /* 12.3 ms */
struct readable readable_time(int64_t ns);      /* 12.345 ms, as --from takes it */
struct readable readable_bytes(double bytes);   /* 12.3 MB, in powers of ten */
struct readable readable_joules(double joules); /* 12.3 kJ */
struct readable readable_with_unit(double value, int decimals, const char *unit);
struct readable readable_percent(double value); /* 12.3% */
/* Puts a plus sign before `amount` if `value` is above 0. */
struct readable readable_change(struct readable amount, double value);
