/*
 * This file finds the range that is the body of a program's main loop. Layers and operators repeat
 * too, and a wrong step is worse than none, so a range that is not named like a step must also
 * behave just as a loop's body does.
 */
#include "base/folded_name.h"
#include "base/pattern.h"
#include "measure/step_marks.h"
#include "model/faults/faults.h"

#define STEP_WORDS "step|iter|iteration|batch|minibatch|timestep"
/* These name a part of a step, even beside a word above, as in "optimizer step" or "load batch". */
#define PART_WORDS                                                                          \
    "*layer|*layers|*block|*blocks|*module|attention|attn|mlp|ffn|moe|expert*|conv|linear|" \
    "*gemm|matmul|*norm|kernel|op|aten|backward|bwd|optimi*er|optim|opt|scheduler|load*|"   \
    "*loader|*copy|memcpy|nccl|rccl|gloo|mpi|cublas|cudnn|cub|thrust|fsdp|compile*|thunk|micro*"
/* What repeats inside one of these is a part of it. */
#define PASS_WORDS "forward|fwd|backward|bwd"

#define FEWEST_TURNS 3        /* of a range that is not named like a step */
#define LEAST_OF_ITS_SPAN 0.9 /* such a range holds this much of what happens while it repeats */

enum { SAYS_STEP = 1, SAYS_PART = 2, SAYS_PASS = 4 };

/* Ranges of one name. Those named like a step may differ in a number, as in "iteration 7". */
struct family {
    unsigned meaning;
    bool is_irregular;
    const struct range *last; /* the latest outermost one */
    struct stretch last_work;
    int64_t last_pause; /* launches between that one and the one before */
    int64_t turns, threads;
    int64_t unlike_turns;  /* that launch much more or less than the one before */
    int64_t unlike_pauses; /* likewise, between turns */
    int64_t first_start;
    int64_t time, time_between;
    int64_t launches, launches_between;
    int64_t gpu_time;
};

struct search {
    struct view *view;
    const struct range_names *names;
    struct launch_cursor cursor;
    struct pool words;
    VEC(unsigned) meanings; /* of `words` */
    VEC(struct family) families;
    uint32_t *family_of;        /* by name: the index plus one, or 0 */
    int64_t *gpu_before;        /* by index in the cursor's launches */
    int64_t launches, gpu_time; /* of the whole profile */
};

/* Names share most of their words, so each word is looked up once. */
static unsigned meaning_of_word(struct search *search, struct slice word)
{
    string_id id = pool_add(&search->words, word);
    if (id > search->meanings.count)
        search->words.failed |= !vec_push(
            &search->meanings, (any_pattern_matches(STEP_WORDS, word) ? SAYS_STEP : 0) |
                                   (any_pattern_matches(PART_WORDS, word) ? SAYS_PART : 0) |
                                   (any_pattern_matches(PASS_WORDS, word) ? SAYS_PASS : 0));
    return search->words.failed ? 0 : search->meanings.items[id - 1];
}

/* Words end at anything but a letter, and before a capital that follows a small letter. */
static unsigned meaning_of(struct search *search, struct slice name)
{
    unsigned meaning = 0;
    char word[32];
    size_t length = 0;
    for (size_t i = 0; i <= name.length; i++) {
        char c = (char)(i < name.length ? name.start[i] : 0);
        if (length && (!is_letter(c) || (c != to_lower(c) && name.start[i - 1] >= 'a'))) {
            meaning |= meaning_of_word(search, (struct slice){word, length});
            length = 0;
        }
        if (is_letter(c) && length < sizeof word)
            word[length++] = to_lower(c);
    }
    return meaning & SAYS_PART ? meaning & ~(unsigned)SAYS_STEP : meaning;
}

/* Names that differ only in a number mean the same, so each folded name is read once. */
static gtl_error *make_families(struct search *search, struct pool *folded_names,
                                struct text *folded)
{
    const uint32_t *uses = search->names->uses;
    size_t name_limit = search->names->limit;
    uint32_t *first_of = arena_array(&search->view->arena, uint32_t, name_limit + 1);
    CHECK_ALLOC(first_of);
    for (string_id name = 1; name < name_limit; name++) {
        if (!uses[name])
            continue;
        text_truncate(folded, 0);
        add_folded_name(folded, profile_slice(search->view->profile, name));
        uint32_t *first = &first_of[pool_add(folded_names, text_slice(folded))];
        unsigned meaning = *first ? search->families.items[*first - 1].meaning
                                  : meaning_of(search, text_slice(folded));
        bool has_own = !*first || (uses[name] >= FEWEST_TURNS && !(meaning & SAYS_STEP));
        if (has_own)
            CHECK_ALLOC(vec_push(&search->families, (struct family){.meaning = meaning}));
        *first = *first ? *first : (uint32_t)search->families.count;
        search->family_of[name] = has_own ? (uint32_t)search->families.count : *first;
    }
    CHECK_ALLOC(!folded->failed && !folded_names->failed && !search->words.failed);
    return NULL;
}

static bool differ_much(int64_t a, int64_t b)
{
    return 4 * min_i64(a, b) < 3 * max_i64(a, b);
}

static void add_turn(struct search *search, struct family *family, size_t index)
{
    const struct profile *profile = search->view->profile;
    const struct range *range = &profile->ranges.items[index];
    const struct range *last = family->last;
    struct stretch work = launches_of(&search->cursor, range);
    if (last && last->thread == range->thread) {
        int64_t pause = max_i64((int64_t)work.first - family->last_work.end, 0);
        family->unlike_turns +=
            differ_much(work.end - work.first, family->last_work.end - family->last_work.first);
        family->unlike_pauses += family->turns > 1 && pause != family->last_pause;
        family->launches_between += family->last_pause = pause;
        family->time_between += max_i64(range->start - last->end, 0);
    } else {
        family->first_start = last ? min_i64(family->first_start, range->start) : range->start;
        family->threads++;
    }
    if (last)
        family->is_irregular |=
            range->name != last->name || range->is_task ||
            (last->thread != range->thread &&
             thread_process(profile, last->thread) == thread_process(profile, range->thread));
    family->last = range;
    family->last_work = work;
    family->turns++;
    family->time += range->end - range->start;
    family->launches += work.end - work.first;
    family->gpu_time += search->gpu_before[work.end] - search->gpu_before[work.first];
}

/* Counts the families that are named like a step, or else the others. */
static void count_turns(struct search *search, bool of_steps)
{
    const struct profile *profile = search->view->profile;
    const struct range *pass = NULL; /* the latest outermost step or pass */
    for (size_t i = 0; i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        uint32_t number = search->family_of[search->names->of_range[i]];
        if (!number)
            continue;
        struct family *family = &search->families.items[number - 1];
        bool says_step = family->meaning & SAYS_STEP;
        if ((of_steps && !says_step) || range->kind != RANGE_ANNOTATION ||
            profile->threads.items[range->thread].is_autograd ||
            (says_step == of_steps && is_nested_in(profile, range, family->last)))
            continue;
        if (is_nested_in(profile, range, pass))
            family->is_irregular = true;
        else if (family->meaning & (SAYS_STEP | SAYS_PASS))
            pass = range;
        if (says_step == of_steps && !(family->meaning & SAYS_PART))
            add_turn(search, family, i);
    }
}

static gtl_error *total_work(struct search *search)
{
    struct view *view = search->view;
    const struct profile *profile = view->profile;
    TRY(open_launch_cursor(view, &search->cursor));
    CHECK_ALLOC(search->gpu_before = arena_array(&view->arena, int64_t, search->cursor.count + 1));
    for (size_t i = 0; i < search->cursor.count; i++)
        search->gpu_before[i + 1] =
            search->gpu_before[i] + op_time(profile, search->cursor.launches[i].op);
    for (size_t i = 0; i < profile->ops.count; i++) {
        if (!op_launch(view, i))
            continue;
        search->launches++;
        search->gpu_time += op_time(profile, i);
    }
    return NULL;
}

static double share(int64_t part, int64_t whole)
{
    return whole > 0 ? (double)part / (double)whole : 0;
}

/* How much of the run the family covers, or 0 if it cannot be the loop. */
static double coverage(const struct search *search, const struct family *family)
{
    bool says_step = family->meaning & SAYS_STEP;
    if (!family->turns || family->turns < (says_step ? 2 : FEWEST_TURNS) * family->threads)
        return 0;
    double of_work = __builtin_fmax(share(family->launches, search->launches),
                                    share(family->gpu_time, search->gpu_time));
    int64_t time = family->time / family->threads;
    /* A step's thread may leave the launching to others. Its set-up is no part of the run. */
    if (says_step)
        return family->launches + family->launches_between
                   ? of_work
                   : share(time, search->names->end - family->first_start);
    double of_span = search->launches
                         ? share(family->launches, family->launches + family->launches_between)
                         : share(family->time, family->time + family->time_between);
    /* Other work that comes after every few turns belongs to a loop around this one. */
    if (family->is_irregular || of_span < LEAST_OF_ITS_SPAN ||
        family->unlike_turns > family->turns / 3 || family->unlike_pauses > family->threads)
        return 0;
    return search->launches ? of_work : share(time, search->names->end - search->names->start);
}

/* Of nested loops the outermost is wanted, which launches the most and takes the longest. */
static bool is_better(const struct family *family, const struct family *best)
{
    if (family->launches != best->launches)
        return family->launches > best->launches;
    return family->time != best->time ? family->time > best->time : family->last < best->last;
}

static const struct family *find_best(struct search *search, bool of_steps)
{
    const struct family *best = NULL;
    bool has_any = !of_steps;
    for (size_t i = 0; i < search->families.count; i++)
        has_any |= search->families.items[i].meaning & SAYS_STEP;
    if (has_any)
        count_turns(search, of_steps);
    for (size_t i = 0; i < search->families.count; i++) {
        const struct family *family = &search->families.items[i];
        if (coverage(search, family) > 0.5 && (!best || is_better(family, best)))
            best = family;
    }
    return best;
}

static gtl_error *search_families(struct search *search)
{
    TRY(total_work(search));
    const struct family *best = find_best(search, true);
    best = best ? best : find_best(search, false);
    for (size_t name = 0; best && name < search->names->limit; name++)
        search->names->is_wanted[name] =
            search->family_of[name] == (size_t)(best - search->families.items) + 1;
    return NULL;
}

gtl_error *find_loop_names(struct view *view, const struct range_names *names)
{
    if (!view->profile->ranges.count)
        return NULL;
    struct search search = {view, names,
                            .family_of = arena_array(&view->arena, uint32_t, names->limit)};
    CHECK_ALLOC(search.family_of);
    struct pool folded_names = {0};
    struct text folded = {0};
    gtl_error *error = make_families(&search, &folded_names, &folded);
    if (!error)
        error = search_families(&search);
    pool_free(&folded_names);
    text_free(&folded);
    pool_free(&search.words);
    vec_free(&search.meanings);
    vec_free(&search.families);
    return error;
}
