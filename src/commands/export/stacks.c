/*
 * This file adds up GPU time by stack: the ranges, modules, frames and operators around the launch
 * of each operation, and then the operation itself. Folded stacks and the report's flame graph are
 * both made from its table.
 */
#include "base/sort.h"
#include "commands/export/export.h"
#include "query/fields.h"

#define DEEPEST_STACK 512
#define MOST_PAGE_NODES 4000

/* The order is that of STACK_LEVELS, which lacks the last. */
enum level { RANK, RANGE, MODULE, FRAME, OPERATOR, CATEGORY, KERNEL };

/* Profiles are merged by their keys, so a node's id is a hash of the names down to it. */
struct node {
    int64_t parent; /* its id; 0 at the root */
    int64_t name, level;
    int64_t id, depth;
    int64_t self, category, class_name; /* of a kernel */
};

struct state {
    enum level levels[KERNEL];
    size_t count;
};

/* The node that a range led to, when its chain of callers was last put under the node `base`. */
struct known_node {
    uint32_t base, node; /* rows of the tally plus one; `base` is 0 at the root */
};

struct builder {
    struct view *view;
    struct tally *nodes;
    struct known_node *known[KERNEL]; /* by level, then range */
    /* By operation: for backward work, the innermost range of the forward thread plus one; or 0. */
    uint32_t *forward_range;
};

/* Moves `*at`, a row plus one or 0 for the root, to its child of that name. */
static gtl_error *descend(struct builder *builder, enum level level, string_id name, uint32_t *at)
{
    const struct node *parent = *at ? tally_row(builder->nodes, *at - 1) : NULL;
    int64_t depth = parent ? parent->depth + 1 : 0;
    if (depth >= DEEPEST_STACK && level != KERNEL)
        return NULL;
    struct node *node =
        tally_find(builder->nodes, (int64_t[]){parent ? parent->id : 0, name, level});
    CHECK_ALLOC(node);
    if (node->id == UNKNOWN) {
        uint64_t hash =
            hash_bytes(profile_slice(builder->view->profile, name), (uint64_t)node->parent + level);
        node->id = (int64_t)(hash >> 1 | 1);
        node->depth = depth;
    }
    *at = (uint32_t)tally_index(builder->nodes, node) + 1;
    return NULL;
}

static const enum role roles[] = {[RANGE] = ROLE_USER_RANGE,
                                  [MODULE] = ROLE_MODULE,
                                  [FRAME] = ROLE_FRAME,
                                  [OPERATOR] = ROLE_OPERATOR};

/* Moves `*at` down through the callers of `range`, which may be NO_INDEX, and then to itself. */
static gtl_error *descend_to(struct builder *builder, enum level level, uint32_t range,
                             uint32_t *at)
{
    const struct view *view = builder->view;
    const struct range *ranges = view->profile->ranges.items;
    struct known_node *known = builder->known[level];
    bool is_frame = level == MODULE || level == FRAME;
    uint32_t chain[DEEPEST_STACK];
    size_t length = 0;
    uint32_t base = *at;
    while (range != NO_INDEX && length < DEEPEST_STACK) {
        if (known[range].node && known[range].base == base) {
            *at = known[range].node;
            break;
        }
        chain[length++] = range;
        range = is_frame ? outer_frame(view, range, roles[level]) : view->nests[range].parent;
    }
    while (length) {
        range = chain[--length];
        TRY(descend(builder, level,
                    is_frame ? frame_name(view, range) : range_name(&view->roles, &ranges[range]),
                    at));
        known[range] = (struct known_node){base, *at};
    }
    return NULL;
}

static gtl_error *descend_ranges(struct builder *builder, enum level level, size_t op, uint32_t *at)
{
    const struct view *view = builder->view;
    if (level == MODULE || level == FRAME)
        return descend_to(builder, level, op_frame(view, op, roles[level]), at);
    uint32_t range = view->ownership.innermost[roles[level]][op];
    if (level == RANGE && builder->forward_range[op] - 1 != range)
        TRY(descend_to(builder, level, builder->forward_range[op] - 1, at));
    return descend_to(builder, level, range, at);
}

/* The ranges of an autograd thread go under those of the forward thread, which waits for it. */
static void find_forward_ranges(struct builder *builder)
{
    const struct view *view = builder->view;
    const struct profile *profile = view->profile;
    bool is_needed = false;
    for (size_t i = 0; i < profile->ranges.count && !is_needed; i++)
        is_needed = profile->threads.items[profile->ranges.items[i].thread].is_autograd &&
                    range_role(&view->roles, &profile->ranges.items[i]) == ROLE_USER_RANGE;
    for (uint32_t i = 0; is_needed && i < profile->ranges.count; i++) {
        const struct range *range = &profile->ranges.items[i];
        struct stretch stretch = view->ownership.of_range[i];
        if (range_role(&view->roles, range) != ROLE_USER_RANGE ||
            view->nests[i].depth >= DEEPEST_STACK)
            continue;
        for (uint32_t k = stretch.first; k < stretch.end; k++) {
            uint32_t op = view->ownership.launches[k].op;
            if (view_adopter(view, op_launch(view, op)->thread) == range->thread)
                builder->forward_range[op] = i + 1;
        }
    }
}

static gtl_error *add_op(struct builder *builder, const struct state *state, size_t index)
{
    struct view *view = builder->view;
    struct profile *profile = view->profile;
    const struct gpu_op *op = &profile->ops.items[index];
    const struct label *label = op_label(view, index);
    bool is_placed = false;
    uint32_t at = 0;
    for (const enum level *level = state->levels; level < state->levels + state->count; level++) {
        char rank[32];
        if (*level == CATEGORY) {
            TRY(descend(builder, CATEGORY, label->category, &at));
        } else if (*level == RANK && op_rank(profile, op) != UNKNOWN) {
            snprintf(rank, sizeof rank, "rank %lld", (long long)op_rank(profile, op));
            TRY(descend(builder, RANK, pool_add_string(&profile->strings, rank), &at));
        } else if (*level != RANK && !op->is_summary && op_launch(view, index)) {
            TRY(descend_ranges(builder, *level, index, &at));
        } else if (*level != RANK && !op->is_summary && !is_placed) {
            TRY(descend(builder, RANGE, pool_add_string(&profile->strings, UNATTRIBUTED), &at));
            is_placed = true;
        }
    }
    TRY(descend(builder, KERNEL, label->short_name, &at));
    struct node *node = tally_row(builder->nodes, at - 1);
    node->self += op_time(profile, index);
    fold_cell(FOLD_SAME_TEXT, &node->category, label->category);
    fold_cell(FOLD_SAME_TEXT, &node->class_name, label->class_name);
    return NULL;
}

static gtl_error *reduce(const gtl_query *query, struct view *view, struct tally *tallies)
{
    const struct state *state = query->state;
    struct builder builder = {
        view, tallies, {0}, arena_array(&view->arena, uint32_t, view->profile->ops.count)};
    CHECK_ALLOC(builder.forward_range);
    find_forward_ranges(&builder);
    for (const enum level *level = state->levels; level < state->levels + state->count; level++)
        CHECK_ALLOC(builder.known[*level] =
                        arena_array(&view->arena, struct known_node, view->profile->ranges.count));
    if (!query_option(query, LARGEST_STACKS) && query_option(query, "stack") &&
        (builder.known[MODULE] || builder.known[FRAME]))
        note_missing_stacks(view, builder.known[MODULE] ? ROLE_MODULE : ROLE_FRAME);
    for (size_t i = 0; i < view->profile->ops.count; i++)
        if (op_is_selected(view, i) && op_time(view->profile, i))
            TRY(add_op(&builder, state, i));
    CHECK_ALLOC(!view->profile->strings.failed);
    return NULL;
}

/* A node with the time of all that is under it. */
struct branch {
    int64_t parent, total;
    const char *name;
    const struct node *node;
};

static bool branch_before(const void *a, const void *b, const void *context)
{
    const struct branch *left = a;
    const struct branch *right = b;
    (void)context;
    if (left->parent != right->parent)
        return left->parent < right->parent;
    if (left->total != right->total)
        return left->total > right->total;
    int order = strcmp(left->name, right->name);
    return order ? order < 0 : left->node->level < right->node->level;
}

struct tree {
    struct branch *branches; /* by parent, then largest first */
    size_t count;
    int64_t least; /* the total below which a branch is left out */
};

/* Returns the total of a node's children, and fills in each of theirs. */
/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_STACK bounds it */
static int64_t add_up(struct tree *tree, int64_t parent, int64_t depth)
{
    uint64_t total = 0;
    for (size_t i = items_below(tree->branches, tree->count, parent, parent);
         i < tree->count && tree->branches[i].parent == parent && depth <= DEEPEST_STACK; i++) {
        struct branch *branch = &tree->branches[i];
        branch->total = branch->node->level == KERNEL ? branch->node->self
                                                      : add_up(tree, branch->node->id, depth + 1);
        total += (uint64_t)branch->total;
    }
    return (int64_t)total;
}

/* NOLINTNEXTLINE(misc-no-recursion): DEEPEST_STACK bounds it */
static gtl_error *add_rows(gtl_table *table, const struct query_results *results,
                           const struct tree *tree, int64_t parent, int64_t depth)
{
    static const char *const levels[] = {"rank",     "range",    "module", "frame",
                                         "operator", "category", "kernel"};
    for (size_t i = items_below(tree->branches, tree->count, parent, parent);
         i < tree->count && tree->branches[i].parent == parent && depth <= DEEPEST_STACK; i++) {
        const struct branch *branch = &tree->branches[i];
        if (branch->total < tree->least || (uint64_t)branch->node->level > KERNEL)
            break;
        table_add_integer(table, depth);
        table_add_text(table, levels[branch->node->level]);
        table_add_text(table, branch->name);
        table_add_integer(table, branch->total);
        add_text_cell(table, results, branch->node->category);
        add_text_cell(table, results, branch->node->class_name);
        TRY(table_end_row(table));
        TRY(add_rows(table, results, tree, branch->node->id, depth + 1));
    }
    return NULL;
}

/* No branch is larger than its parent, so the largest ones still make a tree. */
static gtl_error *keep_largest(struct tree *tree, struct arena *arena)
{
    int64_t *totals = arena_array(arena, int64_t, tree->count);
    CHECK_ALLOC(totals);
    for (size_t i = 0; i < tree->count; i++)
        totals[i] = tree->branches[i].total;
    CHECK_ALLOC(sort_durations(totals, tree->count));
    tree->least = totals[tree->count - MOST_PAGE_NODES - 1] + 1;
    return NULL;
}

static gtl_error *add_tree(gtl_query *query, const struct query_results *results,
                           struct arena *arena)
{
    const struct tally *nodes = results->tallies;
    gtl_table *table = query_rows(query);
    struct tree tree = {arena_array(arena, struct branch, nodes->count), nodes->count, 0};
    CHECK_ALLOC(tree.branches);
    for (size_t i = 0; i < tree.count; i++) {
        const struct node *node = tally_row(nodes, i);
        const char *name = reduction_text(results->reduction, node->name);
        tree.branches[i] =
            (struct branch){node->parent, 0, name && *name ? name : "(unnamed)", node};
    }
    CHECK_ALLOC(sort_by_member(tree.branches, tree.count, parent));
    add_up(&tree, 0, 0);
    CHECK_ALLOC(sort_items(tree.branches, tree.count, sizeof *tree.branches, branch_before, NULL));
    if (query_option(query, LARGEST_STACKS) && tree.count > MOST_PAGE_NODES)
        TRY(keep_largest(&tree, arena));
    TRY(add_rows(table, results, &tree, 0, 0));
    table->omitted = tree.count - gtl_table_row_count(table);
    return NULL;
}

static gtl_error *finish(gtl_query *query, const struct query_results *results)
{
    struct arena arena = {0};
    gtl_error *error = add_tree(query, results, &arena);
    arena_free(&arena);
    return error;
}

static void add_level(struct state *state, enum level level)
{
    for (size_t i = 0; i < state->count; i++)
        if (state->levels[i] == level)
            return;
    state->levels[state->count++] = level;
}

static gtl_error *prepare(gtl_query *query)
{
    static const struct column columns[] = {
        ID_COLUMN("depth", SHOW_ALWAYS),      TEXT_COLUMN("level", SHOW_ALWAYS),
        TEXT_COLUMN("name", SHOW_ALWAYS),     NS_COLUMN("total_ns", SHOW_ALWAYS),
        TEXT_COLUMN("category", SHOW_ALWAYS), TEXT_COLUMN("class", SHOW_ALWAYS)};
    static const struct node shape = {FOLD_KEY, FOLD_TEXT_KEY, FOLD_KEY,       FOLD_MAX,
                                      FOLD_MAX, FOLD_SUM,      FOLD_SAME_TEXT, FOLD_SAME_TEXT};
    struct state *state = query->state = arena_array(&query->arena, struct state, 1);
    CHECK_ALLOC(state);
    struct slice name;
    for (struct item_cursor items = {0}; query_next_item(query, "stack", &items, &name);)
        add_level(state, (enum level)choice_index(STACK_LEVELS, name));
    if (!state->count)
        *state = (struct state){{RANGE, FRAME, OPERATOR}, 3};
    query->needs = NEED_OWNERS | NEED_NESTING | NEED_CODE;
    query->takes_summaries = true;
    query->reduce = reduce;
    query->finish = finish;
    query_add_table(query, "rows", columns, COUNT_OF(columns));
    query_add_tally(query, SHAPE_OF(TALLY_GROUPS, shape));
    return NULL;
}

const struct analysis stacks_analysis = {
    {.name = "stacks"}, NULL, ALL_SELECTORS, .prepare = prepare};
