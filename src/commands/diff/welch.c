/* This file estimates the noise in a difference of two means, as Welch's t-test does. */

#include "commands/diff/diff.h"

#define SLICES 32 /* for Simpson's rule, so it must be even */
#define NEWTON_STEPS 8

/*
 * With t = sqrt(freedom) tan(angle), Student's density is in proportion to a power of cos(angle).
 * This integrates that from 0, by Simpson's rule.
 */
static double area_up_to(double angle, double freedom)
{
    double sum = 1 + pow(cos(angle), freedom - 1);
    for (int i = 1; i < SLICES; i++)
        sum += (i % 2 ? 4 : 2) * pow(cos(angle * i / SLICES), freedom - 1);
    return sum * angle / (3 * SLICES);
}

/* Newton's method cannot overshoot here, because the area is concave. */
static double student_quantile(double probability, double freedom)
{
    int sign;
    double half_area =
        sqrt(M_PI) / 2 * exp(lgamma_r(freedom / 2, &sign) - lgamma_r((freedom + 1) / 2, &sign));
    double wanted = (2 * probability - 1) * half_area;
    double angle = 0;
    for (int i = 0; i < NEWTON_STEPS; i++)
        angle += (wanted - area_up_to(angle, freedom)) / pow(cos(angle), freedom - 1);
    return sqrt(freedom) * tan(angle);
}

double welch_bound(struct estimate base, struct estimate next, double confidence)
{
    double of_base = base.variance / base.samples;
    double of_next = next.variance / next.samples;
    double error = sqrt(of_base + of_next);
    double freedom = pow(of_base + of_next, 2) / (of_base * of_base / (base.samples - 1) +
                                                  of_next * of_next / (next.samples - 1));
    if (base.is_of_runs != next.is_of_runs) {
        /* A single run cannot show how runs vary, so it borrows the other side's variance. */
        struct estimate many = base.is_of_runs ? base : next;
        error = sqrt(many.variance / many.samples +
                     fmax(many.variance, base.is_of_runs ? of_next : of_base));
        freedom = many.samples - 1;
    }
    return next.mean - base.mean -
           (error > 0 ? error * student_quantile(confidence, fmax(freedom, 1)) : error);
}
