#include "view/short_name.h"

#include "base/pattern.h"
#include "model/profile.h"

#define DEEPEST_SEARCH 8

/* These kernels only run the type that they are given, so that type becomes the short name. */
static const char *const launchers =
    "Kernel|Kernel2|device_kernel|kentry|_kernel_agent|kernel_cutlass|run_global|"
    "PersistentKernelTemplate";

/* These kernels apply a functor to their data, so the short name is kernel<functor>. */
static const char *const loops =
    "*elementwise*kernel*|reduce_kernel|multi_tensor_apply_kernel|kernelPointwiseApply*|"
    "cunn_SoftMax*|trampoline_kernel|device_for_each*|parallel_for_kernel";

/* These wrap the real functor, which is looked for among their own template arguments. */
static const char *const adaptors =
    "gpu_kernel_impl*|gpu_index_kernel|AUnaryFunctor|BUnaryFunctor|BinaryFunctor|"
    "ReduceOp|func_wrapper_t|*Op*Functor|distribution_nullary_kernel|enable_sm*|ParallelForAgent|"
    "__wrapper*|__nv_*wrapper_t|__nv_dl_tag";

/* These template arguments are data types and tuning, and do not tell what is computed. */
static const char *const plumbing =
    "void|bool|char|short|int|long|unsigned|float|float2|float4|double|true|false|"
    "Half|BFloat16|Float8*|complex|__half*|__nv_bfloat*|__hip_*|Array|array|OpaqueType|"
    "*OffsetCalculator|LoadWith*|StoreWith*|*TensorListMetadata|TensorListScalarListMetadata|"
    "*_config|*Policy*|*_iterator|tuple|gfx*_t|kernel_attr*";

/* These are the parts of a C++ name. */
struct symbol {
    struct slice qualified; /* at::native::fill */
    struct slice word;      /* fill */
    struct slice arguments; /* between its < and > */
};

/* Steps over one character, or over a whole bracketed group. */
static const char *step(const char *at, const char *end)
{
    /* Inside parentheses, < and > may be comparisons. */
    size_t round = 0;
    size_t angle = 0;
    do {
        char c = *at++;
        if (c == '(' || c == '[' || c == '{')
            round++;
        else if (c == ')' || c == ']' || c == '}')
            round -= round > 0;
        else if (c == '<' && !round)
            angle++;
        else if (c == '>' && !round)
            angle -= angle > 0;
    } while (at < end && (round || angle));
    return at;
}

static bool is_scope_next(const char *at, const char *end)
{
    return end - at >= 2 && at[0] == ':' && at[1] == ':';
}

/*
 * Finds the main name of a declaration or type, which is the last one before the parameters. That
 * skips a return type, and ignores the lambdas inside a function.
 */
static struct symbol parse_symbol(struct slice text)
{
    const char *end = slice_end(text);
    struct symbol found = {{text.start, 0}, {text.start, 0}, {text.start, 0}};
    const char *qualified = text.start;
    for (const char *at = text.start; at < end;) {
        const char *start = at;
        if (is_word_char(*at)) {
            while (at < end && (is_word_char(*at) || *at == '.' || *at == '$'))
                at++;
            struct slice word = slice_between(start, at);
            if (slice_is(word, "operator"))
                break;
            /* SelectBase is CUTLASS's member that stands for the template around it. */
            if (!slice_is(word, "const") && !slice_is(word, "decltype") &&
                !slice_is(word, "SelectBase"))
                found = (struct symbol){slice_between(qualified, at), word, {at, 0}};
            continue;
        }
        at = step(at, end);
        bool follows_word = found.word.length && start == slice_end(found.word);
        bool follows_arguments = found.arguments.length && start == slice_end(found.arguments) + 1;
        if (*start == ' ')
            qualified = at;
        else if (*start == '<' && follows_word)
            found.arguments = slice_between(start + 1, at - (at[-1] == '>'));
        else if (*start == '(' && (follows_word || follows_arguments))
            break;
    }
    return found;
}

static bool next_argument(struct slice *rest, struct slice *argument)
{
    const char *at = rest->start;
    const char *end = slice_end(*rest);
    if (at == end)
        return false;
    while (at < end && *at != ',')
        at = step(at, end);
    *argument = slice_trim(slice_between(rest->start, at));
    *rest = slice_between(at + (at < end), end);
    return true;
}

/* A number, or a cast such as (int)4. */
static bool is_value(struct slice argument)
{
    const char *end = slice_end(argument);
    if (!argument.length || is_digit(argument.start[0]) || argument.start[0] == '-')
        return true;
    return argument.start[0] == '(' && !is_scope_next(step(argument.start, end), end);
}

/* The first template argument that says what is computed; empty if there is none. */
static struct slice find_functor(struct slice arguments, int depth)
{
    struct slice adaptor = {arguments.start, 0};
    struct slice argument;
    while (depth < DEEPEST_SEARCH && next_argument(&arguments, &argument)) {
        struct symbol symbol = parse_symbol(argument);
        if (is_value(argument) || !symbol.word.length || any_pattern_matches(plumbing, symbol.word))
            continue;
        if (!any_pattern_matches(adaptors, symbol.word))
            return symbol.word;
        struct slice inner = find_functor(symbol.arguments, depth + 1);
        if (inner.length)
            return inner;
        if (!adaptor.length)
            adaptor = symbol.word;
    }
    return adaptor;
}

/* Takes a word such as 6kentry from a mangled name. It is empty if there is none at `*at`. */
static struct slice take_mangled_word(const char **at, const char *end)
{
    size_t length = 0;
    for (; *at < end && is_digit(**at) && length <= (size_t)(end - *at); ++*at)
        length = 10 * length + (size_t)(**at - '0');
    struct slice word = {*at, length <= (size_t)(end - *at) ? length : 0};
    *at += word.length;
    return word;
}

/* Finds the function's own name in a mangled name that the demangler could not read. */
static struct slice last_mangled_word(struct slice name)
{
    const char *end = slice_end(name);
    const char *at = name.start + strlen("_Z");
    struct slice last = name;
    bool is_nested = at < end && *at == 'N';
    at += is_nested;
    do {
        at += at < end && *at == 'L';
        struct slice word = take_mangled_word(&at, end);
        if (!word.length)
            break;
        last = word;
    } while (is_nested);
    return last;
}

/* The type that a launcher runs, among its mangled arguments; else the launcher itself. */
static struct slice find_mangled_functor(struct slice launcher, const char *end)
{
    for (const char *at = slice_end(launcher); at < end;) {
        if (*at == 'L' || *at == 'S') {
            /* A value such as Li256E, or a reference such as S1_, whose digits are no length. */
            const char *close = memchr(at, *at == 'L' ? 'E' : '_', (size_t)(end - at));
            at = close ? close + 1 : end;
        } else if (is_digit(*at)) {
            struct slice word = take_mangled_word(&at, end);
            bool is_namespace = at < end && is_digit(*at);
            if (word.length && !is_namespace && !any_pattern_matches(plumbing, word) &&
                !any_pattern_matches(adaptors, word))
                return word;
        } else {
            at++;
        }
    }
    return launcher;
}

/* Tensile appends hundreds of characters of tuning parameters after the tile size. */
static struct slice without_tuning(struct slice word)
{
    bool is_tensile = slice_starts_with(word, "Cijk_") || slice_starts_with(word, "Custom_Cijk_");
    const char *tile = is_tensile ? slice_find(word, "_MT") : NULL;
    const char *after = tile ? memchr(tile + 1, '_', (size_t)(slice_end(word) - tile - 1)) : NULL;
    return after ? slice_between(word.start, after) : word;
}

/*
 * The CuTe DSL runs together a prefix, the function, its Python module and class, and the
 * arguments:
 * kernel_cutlass_kernel_flashinfernormkernelsrmsnormRMSNormKernel_object_at__tensorptrbf16...
 * Takes the prefix and the arguments off `*name` and returns the class; empty for any other name.
 */
static struct slice take_cute_class(struct slice *name)
{
    static const char prefix[] = "kernel_cutlass_";
    const char *arguments =
        slice_starts_with(*name, prefix) ? slice_find(*name, "_object_at") : NULL;
    if (!arguments || arguments <= name->start + strlen(prefix))
        return slice_of("");
    *name = slice_between(name->start + strlen(prefix), arguments);
    for (const char *at = name->start; at < arguments; at++)
        if (to_lower(*at) != *at)
            return slice_between(at, arguments);
    return *name;
}

/* MTIA names a kernel after its operator, overload and type, as in aten::mul.out-dtype_Half. */
static struct slice without_operator_variant(struct slice name)
{
    const char *type = slice_find(name, "-dtype_");
    if (!type || type == name.start)
        return name;
    const char *overload = memchr(name.start + 1, '.', (size_t)(type - name.start - 1));
    return slice_between(name.start, overload ? overload : type);
}

static bool is_declaration(struct slice name, struct symbol symbol)
{
    const char *after = slice_end(symbol.word);
    if (!symbol.word.length || name.start[0] == '[')
        return false;
    if (after < slice_end(name))
        return *after == '<' || *after == '(' || *after == ':';
    return symbol.qualified.start == name.start && slice_find(symbol.qualified, "::");
}

struct slice add_short_name(struct text *short_name, struct slice name)
{
    if (slice_starts_with(name, "_Z")) {
        struct slice word = last_mangled_word(name);
        text_add_slice(short_name, any_pattern_matches(launchers, word)
                                       ? find_mangled_functor(word, slice_end(name))
                                       : word);
        return word;
    }
    /* nsys stats cuts long names. The word that it cut would pass for a functor. */
    if (slice_ends_with(name, "…") && memchr(name.start, '<', name.length))
        for (name.length -= strlen("…");
             is_word_char(slice_end(name)[-1]) || slice_end(name)[-1] == ':';)
            name.length--;
    struct slice cute_class = take_cute_class(&name);
    if (cute_class.length) {
        text_add_slice(short_name, cute_class);
        return name;
    }
    name = without_descriptor_suffix(without_operator_variant(name));
    const char *clone = slice_find(name, " [clone ");
    if (clone)
        name = slice_between(name.start, clone);
    struct symbol symbol = parse_symbol(name);
    if (!is_declaration(name, symbol)) {
        text_add_slice(short_name, without_tuning(name));
        return name;
    }

    bool is_launcher = any_pattern_matches(launchers, symbol.word);
    bool is_loop = any_pattern_matches(loops, symbol.word);
    struct slice functor =
        is_launcher || is_loop ? find_functor(symbol.arguments, 0) : slice_of("");
    if (is_launcher && functor.length) {
        text_add_slice(short_name, functor);
    } else if (functor.length) {
        text_printf(short_name, "%.*s<%.*s>", SLICE_ARGS(symbol.word), SLICE_ARGS(functor));
    } else {
        /* A bare "Kernel" or "kernel" says nothing without its namespace. */
        bool is_vague = is_launcher || any_pattern_matches("kernel|globalKernel", symbol.word);
        text_add_slice(short_name, is_vague ? symbol.qualified : without_tuning(symbol.word));
    }
    return symbol.qualified;
}
