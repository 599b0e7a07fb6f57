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

static bool is_letter(char c)
{
    return to_lower(c) >= 'a' && to_lower(c) <= 'z';
}

static bool starts_home(const char *at)
{
    return is_separator(*at) &&
           (starts_with(at + 1, "home") ? is_separator(at[5])
                                        : starts_with(at + 1, "Users") && is_separator(at[6]));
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
    if (continues_word(text, at))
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
    for (const char *start = at; *at; at++) {
        if (is_separator(*at))
            return at > start && at[-1] == ' ' ? NULL : at;
        /* Sweeps name their folders like lr=0.1,bs=8. */
        if (strchr(PATH_ENDS, *at) && *at != '=' &&
            (*at != ',' || !memchr(start, '=', (size_t)(at - start))))
            return NULL;
        if (*at == ' ' && (++spaces > MOST_SPACES || memchr(start, '.', (size_t)(at - start))))
            return NULL;
    }
    return NULL;
}

/* ONNX names its nodes like paths, as in /encoder/layer.0/MatMul_1, and TensorRT shows them. */
static bool is_onnx_node(const char *last)
{
    static const char operators[] =
        "Add|Sub|Mul|Div|Pow|Sqrt|Erf|Exp|Neg|Sin|Cos|Tanh|Clip|Cast|Conv|ConvTranspose|Gemm|"
        "MatMul|"
        "Einsum|*Relu|Gelu|*Sigmoid|HardSwish|*Softmax|*Normalization|*Pool|ReduceM*|ReduceSum|"
        "Reshape|Transpose|Flatten|Squeeze|Unsqueeze|Concat|Split|Slice|Gather*|Scatter*|Expand|"
        "Tile|"
        "Pad|Resize|Shape|Where|Equal|Constant*|Identity|*QuantizeLinear|DequantizeLinear|"
        "*Attention|TopK|ArgMax|LSTM|GRU";
    size_t length = 0;
    while (is_letter(last[length]))
        length++;
    return *last >= 'A' && *last <= 'Z' && last[length] != '.' &&
           any_pattern_matches(operators, (struct slice){last, length});
}

/* Returns the end of what is to be hidden of a path that starts at `at`; NULL if none does. */
static const char *end_of_folders(const char *text, const char *at)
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
    return root == 1 && !starts_home(at) && is_onnx_node(last + 1) ? NULL : last;
}

void gtl_hide_paths(char *text)
{
    if (!strpbrk(text, "/\\"))
        return;
    /* Folders are first blanked with zeros, so that the text around them is judged as it was. */
    char *end = text + strlen(text);
    for (char *at = text, *rest = text; at < end; at++) {
        const char *hidden_to = end_of_folders(rest, at);
        if (!hidden_to)
            continue;
        size_t length = (size_t)(hidden_to - at);
        memset(at, 0, length);
        memset(at, '.', min_size(length, 3));
        rest = at += length;
    }
    char *kept = text;
    for (const char *at = text; at <= end; at++)
        if (*at || at == end)
            *kept++ = *at;
}
