/* This file reads the names that vLLM and SGLang give to their steps. */
#include "base/pattern.h"
#include "measure/step_marks.h"

#define MOST_DIGITS 9 /* so that sums over steps cannot overflow */

const char *phase_name(enum phase phase)
{
    static const char *const names[PHASE_COUNT] = {NULL, "prefill", "decode", "mixed"};
    return names[phase];
}

/* The number that follows the first `label`, or UNKNOWN. Moves `*text` past it. */
static int64_t take_number(struct slice *text, const char *label)
{
    struct slice digits = take_digits_after(text, label);
    return digits.length > MOST_DIGITS ? UNKNOWN : parse_integer(digits);
}

static int64_t number_after(struct slice text, const char *label)
{
    return take_number(&text, label);
}

static int64_t known_sum(int64_t a, int64_t b)
{
    return a == UNKNOWN || b == UNKNOWN ? UNKNOWN : a + b;
}

static struct engine_step vllm_step(int64_t prefilled, int64_t decoded, int64_t tokens)
{
    if (prefilled == UNKNOWN || decoded == UNKNOWN)
        return (struct engine_step){0};
    return (struct engine_step){"execute_*",
                                (prefilled ? PHASE_PREFILL : 0) | (decoded ? PHASE_DECODE : 0),
                                prefilled + decoded, tokens};
}

static int64_t take_tokens(struct slice *text)
{
    return take_number(text, slice_starts_with(*text, "(sq") ? "(sq" : "(");
}

/*
 * vLLM counts the requests, and in brackets the tokens, of each phase. From oldest to newest:
 *   execute_new_1_cached_31
 *   execute_context_1(512)_generation_31(31)
 *   execute_543_context_1(sq512sk512sqsq262144sqsk262144)_generation_31(sq31sk9000sqsq31sqsk9000)
 */
static struct engine_step parse_vllm(struct slice name)
{
    if (slice_starts_with(name, "execute_new_"))
        return vllm_step(number_after(name, "execute_new_"), number_after(name, "_cached_"),
                         UNKNOWN);
    int64_t prefilled = take_number(&name, "_context_");
    int64_t prompt_tokens = take_tokens(&name);
    int64_t decoded = take_number(&name, ")_generation_");
    return vllm_step(prefilled, decoded, known_sum(prompt_tokens, take_tokens(&name)));
}

/*
 * SGLang names each forward pass by its mode, as in "step[EXTEND bs=2 toks=900]". Detailed names
 * add the tokens of each phase as c_sq and g_sq. A draft model's passes are parts of a step.
 */
static struct engine_step parse_sglang(struct slice name)
{
    const char *size = slice_find(name, " bs=");
    struct slice mode = slice_between(name.start + strlen("step["), size ? size : slice_end(name));
    struct engine_step step = {"step[*]", NO_PHASE, number_after(name, " bs="),
                               number_after(name, " toks=")};
    if (step.batch == UNKNOWN || slice_starts_with(mode, "DRAFT"))
        return (struct engine_step){0};
    if (any_pattern_matches("EXTEND|PREFILL|SPLIT_PREFILL", mode))
        step.phase = PHASE_PREFILL;
    else if (any_pattern_matches("DECODE|TARGET_VERIFY|VERIFY", mode))
        step.phase = PHASE_DECODE;
    else if (slice_is(mode, "MIXED"))
        step.phase = PHASE_MIXED;
    if (step.tokens == UNKNOWN)
        step.tokens = slice_is(mode, "DECODE") ? step.batch
                      : step.phase == PHASE_MIXED
                          ? known_sum(number_after(name, " c_sq="), number_after(name, " g_sq="))
                          : number_after(name, " g_sq=");
    return step;
}

struct engine_step parse_engine_step(struct slice name)
{
    return slice_starts_with(name, "execute_") ? parse_vllm(name)
           : slice_starts_with(name, "step[")  ? parse_sglang(name)
                                               : (struct engine_step){0};
}
