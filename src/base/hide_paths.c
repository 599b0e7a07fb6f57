/*
 * This file takes the folders out of absolute paths in text that goes to other people, as they
 * name users and projects. A path may be anywhere in a name or a sentence.
 */
#include "base/pattern.h"

#define PATH_ENDS "\"',;:|<>=\n\r\t"
#define MOST_SPACES 2 /* in the name of one folder */

static bool is_separator(char c)
{
    return c == '/' || c == '\\';
}

static bool starts_home(const char *at)
{
    return is_separator(*at) &&
           (starts_with(at + 1, "home") ? is_separator(at[5])
                                        : starts_with(at + 1, "Users") && is_separator(at[6]));
}

/* Whether `at` follows an option or an arrow, as in -I/usr/include and a->/tmp/b. */
static bool follows_sign(const char *text, const char *at)
{
    if (at - text >= 2 && at[-1] == '>')
        return strchr("-= ", at[-2]);
    const char *word = at;
    while (word > text && is_letter(word[-1]))
        word--;
    return word < at && word > text && word[-1] == '-' &&
           (word - 1 == text || strchr(PATH_ENDS " ([", word[-2]));
}

/* Whether what is at `at` goes on from a word, as in a relative path or in GB/s. */
static bool continues_word(const char *text, const char *at)
{
    if (at - text >= 4 && starts_with(at - 4, "\\x")) /* a control character, spelled out */
        return false;
    return at > text &&
           (is_word_char(at[-1]) || (uint8_t)at[-1] >= 0x80 || strchr(".-/)]}>*~", at[-1]));
}

/* The length of the root of an absolute path that starts at `at`, such as / or C:\; else 0. */
static size_t root_length(const char *text, const char *at)
{
    if (starts_with(at, "file:///"))
        return strlen("file:///") + (is_letter(at[8]) && at[9] == ':' ? 2 : 0);
    if (starts_home(at) && (at == text || at[-1] != '.'))
        return 1;
    if (starts_with(at, "///") && at > text && at[-1] == ':') /* a URL without a host */
        return 3;
    if (continues_word(text, at) && !(*at == '/' && follows_sign(text, at)))
        return 0;
    if (is_letter(at[0]) && at[1] == ':' && is_separator(at[2]) && at[3] != '/')
        return 3;
    if (is_separator(at[0]) && at[1] == at[0]) /* a network share, unless it is part of a URL */
        return is_word_char(at[2]) && (at == text || at[-1] != ':') ? 2 : 0;
    return at[0] == '/' && at[1] && at[1] != ' ';
}

/* The separator that ends the folder's name at `at`; NULL if it is the last part of its path. */
static const char *end_of_folder(const char *at)
{
    size_t spaces = 0;
    bool has_extension = false;
    for (const char *start = at; *at; at++) {
        if (is_separator(*at))
            return at > start && at[-1] == ' ' ? NULL : at;
        /* Folders have names like lr=0.1,bs=8 and 10:30 and o'neil. */
        bool is_inner = *at == '=' || (strchr(",:'", *at) && at > start &&
                                       (is_word_char(at[1]) || (uint8_t)at[1] >= 0x80));
        if (strchr(PATH_ENDS, *at) && !is_inner)
            return NULL;
        has_extension |= *at == '.' && is_letter(at[1]);
        if (*at == ' ' && (++spaces > MOST_SPACES || has_extension))
            return NULL;
    }
    return NULL;
}

/*
 * ONNX names its nodes like paths, as in /encoder/layer.0/MatMul_1, and TensorRT shows them. A file
 * can be called Split too, so a node must also be shallow or have a number in one of ONNX's ways.
 */
static bool is_onnx_node(const char *root, const char *last)
{
    static const char operators[] =
        "Add|Sub|Mul|Div|Pow|Sqrt|Erf|Exp|Neg|Sin|Cos|Tanh|Clip|Cast|Conv|ConvTranspose|Gemm|"
        "MatMul|Einsum|*Relu|Gelu|*Sigmoid|HardSwish|*Softmax|*Normalization|*Pool|ReduceM*|"
        "ReduceSum|Reshape|Transpose|Flatten|Squeeze|Unsqueeze|Concat|Split|Slice|Gather*|"
        "Scatter*|Expand|Tile|Pad|Resize|Shape|Where|Equal|Constant*|Identity|*QuantizeLinear|"
        "DequantizeLinear|*Attention|TopK|ArgMax|LSTM|GRU|Range";
    static const char mounts[] =
        "home|Users|root|tmp|mnt|opt|srv|usr|var|data|scratch*|lustre*|gpfs*|nfs*|fsx*|work*";
    const char *name = last + 1;
    const char *end = name;
    while (is_letter(*end))
        end++;
    struct slice top = {root + 1, strcspn(root + 1, "/\\")};
    bool is_numbered = *end == '_' && is_digit(end[1]);
    for (const char *at = root + 1; at < last; at++)
        is_numbered |= *at == '.' && is_digit(at[1]);
    return (is_numbered || slice_end(top) == last) && *name >= 'A' && *name <= 'Z' && *end != '.' &&
           any_pattern_matches(operators, slice_between(name, end)) &&
           !any_pattern_matches(mounts, top);
}

/*
 * Returns the end of the folders of a path that starts at `at`; NULL if none does. `is_node` tells
 * that they are those of an ONNX node, which stay.
 */
static const char *end_of_folders(const char *text, const char *at, bool *is_node)
{
    size_t root = root_length(text, at);
    const char *last = NULL;
    const char *before = at + root - 1;
    for (const char *next = at + root; root && (next = end_of_folder(next)); next++) {
        before = last ? last : before;
        last = next;
    }
    if (!last)
        return root > 2 ? at + root - 1 : NULL;
    /* A home folder's own name is its user's. */
    if (starts_home(before))
        return last + 1 + strcspn(last + 1, PATH_ENDS " )]");
    *is_node = root == 1 && is_onnx_node(at, last);
    return last;
}

void gtl_hide_paths(char *text)
{
    if (!strpbrk(text, "/\\"))
        return;
    /* Folders are first blanked with zeros, so that the text around them is judged as it was. */
    char *end = text + strlen(text);
    for (char *at = text, *rest = text; at < end; at++) {
        bool is_node = false;
        const char *folders_end = end_of_folders(rest, at, &is_node);
        if (!folders_end)
            continue;
        size_t length = (size_t)(folders_end - at);
        if (!is_node) {
            memset(at, 0, length);
            memset(at, '.', min_size(length, 3));
        }
        rest = at += length;
    }
    char *kept = text;
    for (const char *at = text; at <= end; at++)
        if (*at || at == end)
            *kept++ = *at;
}
