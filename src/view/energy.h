/*
 * This file defines a GPU's energy, for `devices` and `ranges` alike: it is the integral of the
 * power that find_power gives.
 *
 * Without an energy counter, that is the sampled power. A counter misses nothing between samples,
 * but moves only about ten times a second, so it is poor over short times. The samples are
 * therefore scaled to agree with it, over stretches that are as long as the two stay in proportion.
 */
#pragma once

#include "model/profile.h"

struct power {
    const struct track *track;  /* tells how long each row holds */
    const struct series *watts; /* NULL if the track has neither power nor a counter */
};

/* What has to be calculated is put in `arena`. */
gtl_error *find_power(const struct track *track, const struct pool *strings, struct arena *arena,
                      struct power *power);
/* In joules, for a track without times: all that its counter rose. NaN without two readings. */
double counted_energy(const struct track *track, const struct pool *strings);
