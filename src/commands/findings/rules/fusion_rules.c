/* These rules are about kernels that only move data, and that fusing would remove. */
#include "commands/findings/rules/rules.h"

/* Scaling, a mask, casts and dropout may lie between a product of attention and its softmax. */
#define MOST_GLUE 8
/* A softmax that takes under an eighth of its products' time is a classifier's or a router's. */
#define LEAST_SOFTMAX_SHARE 8
#define LEAST_LEFT_OF_PRODUCTS 0.05
#define SHORTEST_CHAIN 3
/* A longer chain, such as an optimiser's, is about several tensors and needs several kernels. */
#define LONGEST_CHAIN 8
/* A fused Adam moves 7 tensors of the parameters' size, and one with foreach about 20. */
#define FUSED_OPTIMISER_SHARE 0.35

static bool is_one_of(const char *category, const char *patterns)
{
    return any_pattern_matches(patterns, slice_of(category));
}

/* Names the code if that is known, and else the operator or kernel. */
static void blame_code(const struct gpu_facts *gpu, const struct blamed_work *work,
                       struct explanation *words)
{
    add_name(&words->culprit, gpu, "",
             work->module          ? work->module
             : work->source        ? work->source
             : work->operator_name ? work->operator_name
                                   : work->kernel);
    add_place(&words->what, gpu, work);
}

enum { PRODUCT = 1, SOFTMAX, GLUE };

static uint8_t attention_trait(const char *category, struct slice name)
{
    /*
     * The fourth argument of PyTorch's softmax_warp template is log2 of the row's length. Rows of
     * up to 16 values are a router's experts, not tokens. The fifth is true for log_softmax, as in
     * a loss.
     */
    if (any_pattern_matches("*softmax_warp_*, 1, *|*softmax_warp_*, 2, *|*softmax_warp_*, 3, "
                            "*|*softmax_warp_*, 4, *",
                            name))
        return 0;
    if (is_one_of(category, "softmax"))
        return any_pattern_matches("*logsoftmax*|*log_softmax*|*softmax_warp_*, true, "
                                   "*|*softmax_warp_*, (bool)1, *",
                                   name)
                   ? 0
                   : SOFTMAX;
    if (is_one_of(category, "elementwise|layout|reduction|fill") || slice_find(name, "dropout") ||
        slice_find(name, "dtod"))
        return GLUE;
    return is_one_of(category, "gemm") ? PRODUCT : 0;
}

/* The product that `links` lead to from a softmax, or NO_INDEX. Adds the time on the way. */
static uint32_t product_beside(const struct view *view, const uint8_t *traits,
                               const uint32_t *links, uint32_t op, int64_t *time)
{
    op = links[op];
    for (int i = 0; op != NO_INDEX && traits[view->labels.of_op[op]] == GLUE && i < MOST_GLUE;
         i++, op = links[op])
        *time += op_time(view->profile, op);
    if (op == NO_INDEX || traits[view->labels.of_op[op]] != PRODUCT)
        return NO_INDEX;
    /* A product between two softmaxes is a classifier in a loop. */
    if (links[op] != NO_INDEX && traits[view->labels.of_op[links[op]]] == SOFTMAX)
        return NO_INDEX;
    /* Attention multiplies batches of matrices, and a linear layer does not. */
    const struct range *owner = op_owner(view, op, ROLE_OPERATOR);
    return owner && any_pattern_matches("aten::mm|aten::addmm|aten::linear",
                                        profile_slice(view->profile, owner->name))
               ? NO_INDEX
               : op;
}

/* A mask is built just before the first product. It is as large as the scores, and so as slow. */
static void mark_mask(struct blame_marks *marks, const uint8_t *traits, uint32_t op,
                      int64_t softmax_time)
{
    const struct view *view = marks->view;
    for (int i = 0; i < MOST_GLUE && (op = marks->previous[op]) != NO_INDEX &&
                    traits[view->labels.of_op[op]] == GLUE;
         i++)
        if (op_time(view->profile, op) > softmax_time * 3 / 4)
            mark_op(marks, op, 0, 0);
}

static gtl_error *mark_attention(struct blame_marks *marks)
{
    struct view *view = marks->view;
    const uint8_t *traits;
    TRY(find_traits(view, attention_trait, &traits));
    for (uint32_t i = 0; traits && i < view->profile->ops.count; i++) {
        if (traits[view->labels.of_op[i]] != SOFTMAX)
            continue;
        TRY(link_streams(marks));
        TRY(view_find_owners(view));
        int64_t between = op_time(view->profile, i);
        uint32_t first = product_beside(view, traits, marks->previous, i, &between);
        uint32_t last = product_beside(view, traits, marks->next, i, &between);
        if (first == NO_INDEX || last == NO_INDEX)
            continue;
        int64_t products = op_time(view->profile, first) + op_time(view->profile, last);
        if (between < products / LEAST_SOFTMAX_SHARE)
            continue;
        /* The products spend most of their time writing and reading the scores, which stops too. */
        double factor =
            fmax(1 - (double)between / (double)max_i64(products, 1), LEAST_LEFT_OF_PRODUCTS);
        for (uint32_t op = first; op != marks->next[last]; op = marks->next[op])
            mark_op(marks, op, op == first || op == last ? factor : 0, 0);
        mark_mask(marks, traits, first, op_time(view->profile, i));
    }
    return NULL;
}

static gtl_error *explain_attention(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    TRY(sum_up_work(gpu, UNFUSED_ATTENTION, &work));
    /* The softmax says what is meant better than a cast or a mask beside it does. */
    const struct blame_marks *marks = &gpu->file->marks;
    for (const uint32_t *op = gpu->ops;
         op < gpu->ops + gpu->op_count && !name_is(gpu, work.category, "softmax"); op++)
        if (marks->of_op[*op].kind == UNFUSED_ATTENTION)
            name_op(gpu, *op, &work);
    text_printf(&words->what, "in %s kernels that do attention as separate products and a softmax",
                readable_count(work.count).text);
    blame_code(gpu, &work, words);
    text_add(&words->advice,
             gpu->file->is_pytorch
                 ? "Call F.scaled_dot_product_attention with 16-bit inputs, which never stores the "
                   "scores; nn.MultiheadAttention does so with need_weights=False."
                 : "Use a fused kernel that never stores the scores, such as FlashAttention or "
                   "PyTorch's scaled_dot_product_attention.");
    text_add(&words->command, "kernels --by category");
    words->is_prediction = true;
    return NULL;
}

const struct finding_rule unfused_attention_rule = {"unfused_attention", 5,    GAIN_OF_KERNELS,
                                                    mark_attention,      NULL, explain_attention};

/* Casts and PyTorch's reductions fuse too, as in a norm that is written out, but make no chain
 * alone. */
enum { ARITHMETIC = 1, BYSTANDER, FOREACH, FOREACH_UPDATE };

static uint8_t chain_trait(const char *category, struct slice name)
{
    if (is_one_of(category, "layout|reduction"))
        return any_pattern_matches("*elementwise*|*::reduce_kernel*", name) ? BYSTANDER : 0;
    if (is_one_of(category, "optimizer") && slice_find(name, "multi_tensor_apply") &&
        !any_pattern_matches("*fused*|*adam*|*lamb*|*sgd*|*norm*", name))
        return slice_find(name, "pointwiseop") ? FOREACH_UPDATE : FOREACH;
    return is_one_of(category, "elementwise") &&
                   !any_pattern_matches("triton_*|*fusion*|*fused*|*fill*", name)
               ? ARITHMETIC
               : 0;
}

/* Takes the chain that starts at `first`. Its longest kernel stands for the fused one. */
static void mark_chain(struct blame_marks *marks, const uint8_t *traits, uint32_t first)
{
    const struct view *view = marks->view;
    uint32_t chain[LONGEST_CHAIN];
    uint32_t longest = first;
    size_t length = 0, arithmetic = 0;
    bool is_varied = false; /* one kernel again and again is a loop over tensors, or a benchmark */
    for (uint32_t op = first;
         op != NO_INDEX && length < LONGEST_CHAIN && traits[view->labels.of_op[op]] &&
         traits[view->labels.of_op[op]] < FOREACH && is_unmarked(marks, op);
         op = marks->next[op]) {
        chain[length++] = op;
        arithmetic += traits[view->labels.of_op[op]] == ARITHMETIC;
        is_varied |= view->labels.of_op[op] != view->labels.of_op[first];
        longest = op_time(view->profile, op) > op_time(view->profile, longest) ? op : longest;
    }
    for (size_t i = 0; length >= SHORTEST_CHAIN && arithmetic > 1 && is_varied && i < length; i++)
        mark_op(marks, chain[i], chain[i] == longest, 0);
}

static gtl_error *mark_chains(struct blame_marks *marks)
{
    const uint8_t *traits;
    TRY(find_traits(marks->view, chain_trait, &traits));
    if (traits)
        TRY(link_streams(marks));
    /* Adam with foreach makes a pass over all tensors for each operation, and ends in addcdiv. */
    bool has_foreach = traits && memchr(traits, FOREACH_UPDATE, marks->view->labels.distinct.count);
    for (uint32_t i = 0; traits && i < marks->view->profile->ops.count; i++)
        if (has_foreach && traits[marks->view->labels.of_op[i]] >= FOREACH)
            mark_op(marks, i, FUSED_OPTIMISER_SHARE, 0);
        else
            mark_chain(marks, traits, i);
    return NULL;
}

static bool is_optimiser(const struct gpu_facts *gpu, const struct blamed_work *work)
{
    return name_is(gpu, work->range, "Optimizer.step*") ||
           name_is(gpu, work->category, "optimizer");
}

static gtl_error *explain_chains(const struct gpu_facts *gpu, struct explanation *words)
{
    struct blamed_work work;
    TRY(sum_up_work(gpu, UNFUSED_ELEMENTWISE, &work));
    text_printf(&words->what, "in %s elementwise kernels that follow each other",
                readable_count(work.count).text);
    add_name(&words->what, gpu, ", such as ",
             work.operator_name ? work.operator_name : work.kernel);
    blame_code(gpu, &work, words);
    text_add(&words->advice, "Each reads and writes whole tensors: ");
    text_add(&words->advice, is_optimiser(gpu, &work) ? "give the optimiser fused=True."
                             : gpu->file->is_pytorch  ? "let torch.compile fuse them."
                                                      : "fuse them into one kernel.");
    text_add(&words->command,
             is_optimiser(gpu, &work) ? "kernels --by category" : "kernels --category elementwise");
    words->is_prediction = true;
    return NULL;
}

const struct finding_rule unfused_elementwise_rule = {"unfused_elementwise", 5,    GAIN_OF_KERNELS,
                                                      mark_chains,           NULL, explain_chains};

enum { CHANNELS = 1, TRANSPOSE, COPY };

/* Concatenation and plain copies share the category, but change no layout. */
static uint8_t layout_trait(const char *category, struct slice name)
{
    if (!is_one_of(category, "layout"))
        return 0;
    if (any_pattern_matches("*nchw*|*nhwc*|*nchhw*|*tensortransform*|*batched_transpose*", name))
        return CHANNELS;
    return any_pattern_matches("*transpose*|*permute*", name) ? TRANSPOSE
           : slice_find(name, "copy_kernel")                  ? COPY
                                                              : 0;
}

static gtl_error *mark_layouts(struct blame_marks *marks)
{
    const uint8_t *traits;
    TRY(find_traits(marks->view, layout_trait, &traits));
    for (uint32_t i = 0; traits && i < marks->view->profile->ops.count; i++)
        if (traits[marks->view->labels.of_op[i]])
            mark_op(marks, i, 0, traits[marks->view->labels.of_op[i]]);
    return NULL;
}

static gtl_error *explain_layouts(const struct gpu_facts *gpu, struct explanation *words)
{
    static const char *const advice[] = {
        [CHANNELS] = "Convolutions convert their tensors to and from NHWC: keep the model and its "
                     "inputs in memory_format=torch.channels_last.",
        [TRANSPOSE] = "Keep the tensors in the order in which they are used, or fuse the transpose "
                      "into its neighbour.",
        [COPY] = "They come from .contiguous(), .to(dtype) and autocast: keep tensors in one type "
                 "and order, or let torch.compile fuse the copies."};
    struct blamed_work work;
    TRY(sum_up_work(gpu, LAYOUT_CONVERSION, &work));
    add_name(&words->culprit, gpu, "", work.kernel);
    add_name(&words->culprit, gpu, " in ", work.operator_name);
    add_count(&words->what, work.count, "conversion");
    text_printf(&words->what, " of a tensor's layout or type, such as %s",
                text_string(&words->culprit));
    add_place(&words->what, gpu, &work);
    text_add(&words->advice, advice[work.cause]);
    text_add(&words->command, "kernels --category layout");
    return NULL;
}

const struct finding_rule layout_conversion_rule = {"layout_conversion", 5,    GAIN_OF_KERNELS,
                                                    mark_layouts,        NULL, explain_layouts};
