#include "commands/diff/cautions.h"

#include "base/units.h"
#include "commands/diff/headline.h"

#define LEEWAY 1.01

bool steps_miss_their_work(const struct comparison *comparison)
{
    struct difference step;
    struct difference busy;
    return comparison->basis == PER_STEP && compare_measure(comparison, MEASURE_STEP, &step) &&
           compare_measure(comparison, MEASURE_BUSY, &busy) &&
           (busy.base.time.mean > LEEWAY * step.base.time.mean ||
            busy.next.time.mean > LEEWAY * step.next.time.mean);
}

static gtl_error *add_unequal_gpus(gtl_table *headline, const struct comparison *comparison)
{
    double base = comparison->base->gpus;
    double next = comparison->next->gpus;
    if (!base || !next || base == next)
        return NULL;
    struct text out = {0};
    text_printf(&out, "a run has %g GPU%s in the base, and %g on the new side.", base,
                base == 1 ? "" : "s", next);
    return add_sentence(headline, "gpus", &out);
}

static gtl_error *add_loop(gtl_table *headline, const struct comparison *comparison)
{
    const struct loop *base = &comparison->base->loop;
    const struct loop *next = &comparison->next->loop;
    if (comparison->basis == PER_STEP || !base->name || !next->name ||
        !same_string(base->name, next->name))
        return NULL;
    struct text out = {0};
    text_add(&out, "to compare per step, try `--per");
    add_shell_word(&out, slice_of(base->name));
    text_add(&out, "`");
    if (base->count != next->count)
        text_printf(&out,
                    ". That range occurs %s times against %s, so these totals are of unequal work",
                    readable_count(base->count).text, readable_count(next->count).text);
    text_add(&out, ".");
    return add_sentence(headline, "loop", &out);
}

gtl_error *add_cautions(gtl_table *headline, const struct comparison *comparison)
{
    TRY(add_unequal_gpus(headline, comparison));
    TRY(add_loop(headline, comparison));
    if (!steps_miss_their_work(comparison))
        return NULL;
    struct text out = {0};
    text_add(&out, "steps end long before their GPU work does, so step time misses some of it.");
    return add_sentence(headline, "short_steps", &out);
}
