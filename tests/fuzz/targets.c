/*
 * libFuzzer's entry, with a target for each parser that we wrote. FUZZ_TARGET names one. Whatever
 * loads also goes through the analyses and writers.
 */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/folded_name.h"
#include "base/pattern.h"
#include "cli/record/launcher.h"
#include "model/demangle.h"
#include "read/common/text/side_table.h"
#include "read/format.h"
#include "view/short_name.h"
#include "view/word_rules.h"

struct sample {
    const char *text; /* with a NUL after it */
    const char *path;
    uint64_t dice; /* chooses among what is too slow to do for every input */
};

/* An analysis and its options, as names and values; "" is the value of a flag. */
static const char *const questions[][8] = {
    {"summary"},
    {"kernels", "by", "range,config"},
    {"kernels", "metric", "sm_active"},
    {"copies", "by", "direction,pageable"},
    {"calls"},
    {"events"},
    {"ranges"},
    {"ranges", "tree", "", "operators", ""},
    {"ranges", "each", "", "from", "1us"},
    {"kernels", "range", "*", "occurrence", "last"},
    {"memory"},
    {"memory", "each", ""},
    {"memory", "live", ""},
    {"gaps"},
    {"steps"},
    {"path", "segments", ""},
    {"whatif"},
    {"efficiency"},
    {"kernels", "by", "module,source"},
    {"ranges", "modules", "", "tree", ""},
    {"ranks"},
    {"devices"},
    {"devices", "all", "", "to", "2s"},
    {"metrics"},
    {"check"},
    {"features"},
    {"diff", "base", NULL},
    {"sql", "query", "SELECT count(*) FROM gpu_ops, ranges, calls, samples, devices LIMIT 0"},
    {"export"},
    {"report"},
};

static gtl_error *ask(gtl_run *run, const char *const *question, const struct sample *sample,
                      FILE *sink)
{
    gtl_query *query;
    gtl_output output = {sizeof output, sink, sink, sample->dice / 64 % 4, 100, .unicode = true};
    TRY(gtl_run_add_input(run, sample->path));
    TRY(gtl_run_set(run, "threads", "1"));
    TRY(gtl_run_ask(run, question[0], &query));
    for (const char *const *option = question + 1; *option; option += 2) {
        const char *value = !option[1] ? sample->path : *option[1] ? option[1] : NULL;
        bool is_selector = any_pattern_matches("from|to|range|occurrence", slice_of(*option));
        TRY(is_selector ? gtl_run_set(run, *option, value) : gtl_query_set(query, *option, value));
    }
    if (gtl_analysis_makes_document(gtl_analysis_named(question[0])))
        TRY(gtl_format_named(gtl_analysis_named(question[0]), NULL, &output.format));
    return gtl_run_write(run, query, &output);
}

static void analyse(const struct sample *sample, bool asks_all)
{
    static FILE *sink;
    sink = sink ? sink : fopen("/dev/null", "w");
    for (size_t i = 0; i < COUNT_OF(questions); i++) {
        gtl_run *run = NULL;
        if (!asks_all && i % 12 != sample->dice % 12)
            continue;
        gtl_error *error = gtl_run_create(&run);
        gtl_error_destroy(error ? error : ask(run, questions[i], sample, sink));
        gtl_run_destroy(run);
    }
}

/*
 * Small blocks put every kind of token across a block's edge. They also make a small file count as
 * long, so that its rows are copied from models, on several threads if it is given those.
 */
static bool read_as(const char *formats, const struct sample *sample)
{
    struct input_file file = {.path = sample->path, .is_named = true};
    struct read_options options = {0};
    struct profile profile = {0};
    unsigned only_totals = PART_OPS | PART_OP_TIMES;
    /* A small file of zstd can inflate to a million small blocks before it is refused. */
    bool has_small_blocks =
        sample->dice >> 13 & 3 && !starts_with(sample->text, "\x28\xb5\x2f\xfd");
    struct read_request request = {
        sample->path, .options = &options, .parts = (sample->dice >> 9 & 3) ? 0xffff : only_totals,
        .threads = (sample->dice >> 11 & 3) ? 1 : 3, .block_size = has_small_blocks ? 256 : 0};
    gtl_error *error = identify_format(&file, &options);
    bool is_ours = !error && any_pattern_matches(formats, slice_of(file.format->name));
    if (is_ours)
        error = read_profile(file.format, &request, &profile);
    profile_free(&profile);
    gtl_error_destroy(error);
    return is_ours && !error;
}

static void fuzz_rules(const struct sample *sample)
{
    struct rules rules = {0};
    struct slice name = slice_of("void at::native::gemm<float>(int)");
    gtl_error_destroy(rules_load(&rules, (struct rule_source){sample->path, true}));
    user_rule_for(&rules, &(struct kernel_names){name, name, name});
    rules_free(&rules);
}

static void fuzz_names(const struct sample *sample)
{
    struct text full = {0};
    struct text brief = {0};
    add_demangled(&full, sample->text);
    struct slice qualified = add_short_name(&brief, text_slice(&full));
    struct arena arena = {0};
    struct word_rules rules;
    gtl_error_destroy(prepare_word_rules(&arena, &rules));
    builtin_rule_for(&rules,
                     &(struct kernel_names){text_slice(&full), qualified, text_slice(&brief)});
    add_folded_name(&brief, text_slice(&full));
    arena_free(&arena);
    text_free(&full);
    text_free(&brief);
}

static void fuzz_side_table(const struct sample *sample)
{
    gtl_table table = {0};
    gtl_error_destroy(
        read_side_table(sample->path, sample->dice % 2 ? "model,family" : NULL, &table));
    table_free(&table);
}

static void fuzz_secrets(const struct sample *sample)
{
    struct text masked = {0};
    add_masked(&masked, sample->text, "");
    add_masked(&masked, "a:b", sample->text);
    text_free(&masked);
}

static const struct target {
    const char *name;
    const char *formats;
    void (*fuzz)(const struct sample *sample);
} targets[] = {
    {"trace", .formats = "pytorch"},
    {"database", .formats = "nsys_export|nvprof_database"},
    {"ncu_report", .formats = "ncu_report"},
    {"ncu", .formats = "ncu"},
    {"rocprof", .formats = "rocprof|rocprof_json"},
    {"rocprof_database", .formats = "rocprof_database"},
    {"xplane", .formats = "xplane"},
    {"nsys_report", .formats = "nsys_report"},
    {"nsys_stats", .formats = "nsys_stats"},
    {"nvprof", .formats = "nvprof"},
    {"monitor_log", .formats = "monitor_log"},
    {"smi_table", .formats = "smi_table"},
    {"tegrastats", .formats = "tegrastats"},
    {"snapshot", .formats = "snapshot"},
    {"recording", .formats = "recording*"},
    {"rules", .fuzz = fuzz_rules},
    {"names", .fuzz = fuzz_names},
    {"side_table", .fuzz = fuzz_side_table},
    {"secrets", .fuzz = fuzz_secrets},
};

static const struct target *chosen_target(void)
{
    const char *name = getenv("FUZZ_TARGET");
    for (size_t i = 0; name && i < COUNT_OF(targets); i++)
        if (same_string(name, targets[i].name))
            return &targets[i];
    fputs("FUZZ_TARGET names no target\n", stderr);
    exit(2);
}

static void try_input(struct slice input, bool asks_all)
{
    static char path[32];
    static int fd = -1;
    const struct target *target = chosen_target();
    if (fd < 0) {
        fd = memfd_create("input", 0);
        snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    }
    struct sample sample = {strndup(input.start, input.length), path, hash_bytes(input, 0)};
    if (!sample.text || ftruncate(fd, 0) != 0 ||
        pwrite(fd, input.start, input.length, 0) != (ssize_t)input.length)
        abort();
    if (target->fuzz)
        target->fuzz(&sample);
    else if (read_as(target->formats, &sample))
        analyse(&sample, asks_all);
    free((char *)sample.text);
}

#ifdef WITH_LIBFUZZER

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    try_input((struct slice){(const char *)bytes, size}, false);
    return 0;
}

#else

/* Replays standard input, with any compiler. */
int main(void)
{
    struct text input = {0};
    char block[4096];
    for (size_t got; (got = fread(block, 1, sizeof block, stdin));)
        text_add_bytes(&input, block, got);
    try_input(text_slice(&input), true);
    text_free(&input);
    return 0;
}

#endif
