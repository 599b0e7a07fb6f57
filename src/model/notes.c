#include "model/notes.h"

#include <stdlib.h>

#include "base/text.h"

const struct note_type note_types[NOTE_KIND_COUNT] = {
    [NOTE_UNREADABLE] = {"unreadable", SEVERITY_BAD, "could not be read and is left out"},
    [NOTE_FAILED_RUN] = {"failed_run", SEVERITY_BAD, "the profiled run failed"},
    [NOTE_UNFINISHED_RUN] = {"unfinished_run", SEVERITY_BAD,
                             "the run was killed or is still running"},
    [NOTE_CUT] = {"cut", SEVERITY_BAD, "the file is cut short; totals cover only what it holds"},
    [NOTE_DAMAGED_EVENT] = {"damaged_event", SEVERITY_BAD, "damaged events were left out"},
    [NOTE_DAMAGED_PAGE] = {"damaged_page", SEVERITY_BAD,
                           "rows on corrupt or missing database pages were left out"},
    [NOTE_TRAILING_DATA] = {"trailing_data", SEVERITY_BAD,
                            "more data follows the end of the trace and was not read"},
    [NOTE_DROPPED] = {"dropped_records", SEVERITY_BAD, "the profiler says that it lost records"},
    [NOTE_LOST_KERNELS] = {"lost_kernels", SEVERITY_BAD,
                           "launches have no kernel, so the profiler lost GPU work"},
    [NOTE_LOST_NODES] =
        {"lost_graph_nodes", SEVERITY_BAD,
         "launches of a graph lack some of its kernels, so the profiler lost GPU work"},
    [NOTE_RECORDING_STOPPED] = {"recording_stopped", SEVERITY_BAD,
                                "recording stopped before the program did"},
    [NOTE_NO_KERNELS] = {"no_kernels", SEVERITY_BAD, "the profile has no kernels"},
    [NOTE_SKIPPED] = {"skipped", SEVERITY_WARNING, "left out as bad"},
    [NOTE_LOST_MODEL] = {"lost_model", SEVERITY_WARNING,
                         "a model has no usable profile, and so no row"},
    [NOTE_NO_TIMELINE] = {"no_timeline", SEVERITY_WARNING,
                          "holds only totals, and this needs a timeline, so it is left out"},
    [NOTE_PROFILER_WARNING] = {"profiler_warning", SEVERITY_WARNING, "the profiler left a warning"},
    [NOTE_UNFINISHED_PROCESS] = {"unfinished_process", SEVERITY_WARNING,
                                 "a process was killed or is still running"},
    [NOTE_NOT_RECORDED] = {"not_recorded", SEVERITY_WARNING, "a part of the run was not recorded"},
    [NOTE_MISSING_COPIES] = {"missing_copies", SEVERITY_WARNING,
                             "calls ask for copies, but the profile has none; unless they moved "
                             "nothing on the GPU, the profiler lost them"},
    [NOTE_OVERLONG] = {"overlong_duration", SEVERITY_WARNING, "durations cannot be true"},
    [NOTE_MISPLACED] = {"misplaced_work", SEVERITY_WARNING,
                        "GPU operations were stamped far from their launch"},
    [NOTE_AMBIGUOUS_LAUNCH] =
        {"ambiguous_launch", SEVERITY_WARNING,
         "GPU operations fit launches in several processes, and were given to none"},
    [NOTE_UNEXPLAINED] = {"unexplained", SEVERITY_WARNING,
                          "too much time is unexplained for advice"},
    [NOTE_WITHHELD] = {"advice_withheld", SEVERITY_WARNING,
                       "fixes are not ranked, as the profile does not show all that limits a step; "
                       "`whatif --change` still replays one"},
    [NOTE_UNSEEN_WAITS] = {"unseen_waits", SEVERITY_WARNING,
                           "JAX's waits for the GPU are not in the file, so the critical path may "
                           "blame the host for them; record with python_tracer_level=1"},
    [NOTE_SPLIT_GPU] =
        {"split_gpu", SEVERITY_WARNING,
         "a GPU is split by MIG, and NVML gives no energy or utilisation for one instance"},
    [NOTE_GPU_LOST] = {"gpu_lost", SEVERITY_WARNING, "a GPU dropped out of the log"},
    [NOTE_IMPOSSIBLE_READING] = {"impossible_reading", SEVERITY_WARNING,
                                 "readings that cannot be true were left out"},
    [NOTE_LOG_GAP] = {"log_gap", SEVERITY_WARNING, "time without samples is left out"},
    [NOTE_MISSING_VALUES] = {"missing_values", SEVERITY_WARNING, "values are missing"},
    [NOTE_SECOND_LOG] = {"second_log", SEVERITY_WARNING,
                         "another monitor wrote to the same file, and its rows were left out"},
    [NOTE_LOG_UNUSED] = {"log_unused", SEVERITY_WARNING, "gives no energy or utilisation"},
    [NOTE_JOINED_RUNS] = {"joined_runs", SEVERITY_WARNING,
                          "further runs in the file were added to the first"},
    [NOTE_UNTIMED] = {"untimed", SEVERITY_WARNING, "GPU operations without timing were left out"},
    [NOTE_UNKNOWN_EVENT] = {"unknown_event", SEVERITY_WARNING,
                            "events of an unknown kind were left out"},
    [NOTE_UNKNOWN_ROWS] = {"unknown_rows", SEVERITY_WARNING,
                           "events from an unknown profiler were read as the host's ranges, and "
                           "may be a device's work"},
    [NOTE_SECOND_PROFILER] =
        {"second_profiler", SEVERITY_WARNING,
         "another profiler printed to the same file, and its tables were left out"},
    [NOTE_NOT_KERNEL_TIME] = {"not_kernel_time", SEVERITY_WARNING,
                              "events on the GPU's rows do not time kernels and were left out"},
    [NOTE_RANGE_OFF_CLOCK] = {"range_off_clock", SEVERITY_WARNING,
                              "ranges or calls without usable times were left out"},
    [NOTE_PARTIAL_EXPORT] = {"partial_export", SEVERITY_WARNING,
                             "the export was limited to a part of the capture's time"},
    [NOTE_LOSSY_SOURCE] = {"lossy_source", SEVERITY_WARNING,
                           "exported from a profile that lacked some of its work"},
    [NOTE_UNMATCHED] = {"unmatched_collective", SEVERITY_WARNING,
                        "collectives could not be matched across ranks"},
    [NOTE_MISSING_RANKS] = {"missing_ranks", SEVERITY_WARNING,
                            "ranks are missing, and may be the slow ones"},
    [NOTE_UNBALANCED] = {"unbalanced", SEVERITY_WARNING,
                         "the models have unequal numbers of usable profiles"},
    [NOTE_UNLIKE_STEPS] =
        {"unlike_steps", SEVERITY_INFO,
         "the files mark their steps in different ways; --per names a range that all have"},
    [NOTE_OUTSIDE_STEPS] = {"outside_steps", SEVERITY_INFO,
                            "GPU operations that belong to no step are not compared"},
    [NOTE_ROUNDED] = {"rounded", SEVERITY_INFO, "the file has lost digits"},
    [NOTE_UNIFIED_MEMORY] =
        {"unified_memory", SEVERITY_INFO,
         "page faults and migrations of unified memory are left out, as in nvprof's totals"},
    [NOTE_UNKNOWN_MODEL] = {"unknown_model", SEVERITY_INFO,
                            "no family is known for a model, and --families can give one"},
    [NOTE_DROPPED_COLUMNS] = {"dropped_columns", SEVERITY_INFO,
                              "features that the given table lacks were left out"},
    [NOTE_BALANCED] = {"balanced", SEVERITY_INFO,
                       "the last profiles of larger classes were left out"},
    [NOTE_REPAIRED] = {"repaired", SEVERITY_INFO, "invalid JSON was repaired"},
    [NOTE_INVALID_TEXT] = {"invalid_text", SEVERITY_INFO,
                           "bytes that are not UTF-8 were replaced in names"},
    [NOTE_OVERHANG] = {"overhang", SEVERITY_INFO,
                       "ranges that just overhang their parent count as inside it"},
    [NOTE_LOG_CLOCK] = {"log_clock", SEVERITY_INFO, "the log's times were corrected"},
    [NOTE_LOG_PERIOD] = {"log_period", SEVERITY_INFO, "the log changes its period"},
    [NOTE_AVERAGED_POWER] =
        {"averaged_power", SEVERITY_INFO,
         "the log's power is a mean over the last second, which smears the energy of short ranges"},
    [NOTE_SHARED_RAIL] = {"shared_rail", SEVERITY_INFO,
                          "power is that of a rail which feeds more than the GPU"},
    [NOTE_CUT_NAMES] = {"cut_names", SEVERITY_INFO,
                        "nsys cut long names short, so those that start alike count as one; "
                        "--format csv keeps them whole"},
    [NOTE_OUTLYING_STEP] = {"outlying_step", SEVERITY_INFO,
                            "steps that were far longer than the others are not compared"},
    [NOTE_OPEN_RANGE] = {"open_range", SEVERITY_INFO,
                         "ranges that never ended run to the end of the capture"},
    [NOTE_NO_GPU_WORK] = {"no_gpu_work", SEVERITY_INFO, "the profile holds no GPU work"},
    [NOTE_NO_RANGES] = {"no_ranges", SEVERITY_INFO,
                        "the profile holds no NVTX ranges or record_function blocks"},
    [NOTE_NO_STEPS] = {"no_steps", SEVERITY_INFO,
                       "no steps were found; --per names the ranges that are yours"},
    [NOTE_NO_OPERATORS] = {"no_operators", SEVERITY_INFO,
                           "the profile holds no framework operators"},
    [NOTE_NO_SHAPES] = {"no_shapes", SEVERITY_INFO,
                        "operators have no shapes; record with record_shapes=True, or "
                        "emit_nvtx(record_shapes=True)"},
    [NOTE_NO_STACKS] = {"no_stacks", SEVERITY_INFO,
                        "modules and source lines need Python stacks; record with "
                        "torch.profiler.profile(with_stack=True)"},
    [NOTE_UNKNOWN_GRAPH] =
        {"unknown_graph", SEVERITY_INFO,
         "launches of graphs match no capture in the inputs, so their work has no operators; give "
         "the trace in which they were captured too"},
    [NOTE_UNKNOWN_PEAK] =
        {"unknown_peak", SEVERITY_INFO,
         "the GPU's peak rates are unknown, so there are no percentages; give them with --peak"},
    [NOTE_NO_MEMORY_EVENTS] =
        {"no_memory_events", SEVERITY_INFO,
         "the profile holds no memory events; PyTorch records them with profile_memory=True"},
    [NOTE_NO_MEMORY_TOTALS] = {"no_memory_totals", SEVERITY_INFO,
                               "memory events lack running totals, so there is growth but no peak"},
    [NOTE_NO_ADDRESSES] = {"no_addresses", SEVERITY_INFO,
                           "memory events lack addresses, so what is live cannot be told"},
    [NOTE_NO_HISTORY] = {"no_history", SEVERITY_INFO,
                         "the snapshot has no history, so the peak is unknown and figures are of "
                         "the dump; torch.cuda.memory._record_memory_history() records one"},
    [NOTE_LATE_HISTORY] = {"late_history", SEVERITY_INFO,
                           "the history begins in mid-run, so an earlier peak is not seen"},
    [NOTE_NO_TIMES] = {"no_times", SEVERITY_INFO,
                       "the history has no times, so its entries are placed 1 us apart"},
    [NOTE_NO_SAMPLES] = {"no_samples", SEVERITY_INFO, "the profile holds no samples of its GPUs"},
    [NOTE_NO_KERNEL_METRICS] = {"no_kernel_metrics", SEVERITY_INFO,
                                "the profile holds no hardware counters of kernels"},
    [NOTE_COUNTERS_UNJOINED] = {"counters_unjoined", SEVERITY_INFO,
                                "kernels with counters match none in the traces"},
    [NOTE_TIMED_ALONE] = {"timed_alone", SEVERITY_INFO,
                          "the profiler ran each kernel alone to count, so its durations can "
                          "differ from those of a normal run"},
    [NOTE_POINT_TO_POINT] = {"point_to_point", SEVERITY_INFO,
                             "sends and receives could not be matched and were left out"},
    [NOTE_NOT_JUDGED] = {"not_judged", SEVERITY_INFO, "collectives cannot show who was late"},
    [NOTE_EARLIER_WORK] = {"earlier_work", SEVERITY_INFO,
                           "the GPU seems idle at first, but was probably running work from before "
                           "the capture; the step starts after that"},
    [NOTE_LONE_RANK] =
        {"lone_rank", SEVERITY_INFO,
         "communication that is not matched with the other ranks includes waiting for them"},
    [NOTE_ASSUMPTION] = {"assumption", SEVERITY_INFO,
                         "nothing else is assumed to change; profilers slow the host, so host "
                         "gains are upper bounds"},
    [NOTE_NEWER_CAPTURE] = {"newer_capture", SEVERITY_INFO,
                            "its profiler is newer than any that gputally was tested with"},
    [NOTE_THROUGH_NSYS] = {"through_nsys", SEVERITY_INFO,
                           "nsys exported the report, which gputally cannot decode"},
    [NOTE_CLOCK_SKEW] = {"clock_skew", SEVERITY_INFO,
                         "collectives match only if the hosts' clocks differ"},
    [NOTE_SEVERAL_RUNS] = {"several_runs", SEVERITY_INFO,
                           "the inputs are not one capture of one job"},
    [NOTE_TRACED_RANGES] = {"traced_ranges", SEVERITY_INFO,
                            "ranges count only in the trace that was taken inside this recording"},
    [NOTE_DERIVED] = {"derived", SEVERITY_INFO, "not read, so that nothing counts twice"},
    [NOTE_PASSED_OVER] = {"passed_over", SEVERITY_INFO, "passed over"},
};

void notes_free(struct notes *notes)
{
    for (size_t kind = 0; kind < NOTE_KIND_COUNT; kind++)
        free(notes->details[kind]);
    *notes = (struct notes){0};
}

void notes_add(struct notes *notes, enum note_kind kind, int64_t count, const char *format, ...)
{
    notes_count(notes, kind, count);
    if (!count || notes->details[kind])
        return;
    struct text raw = {0};
    struct text safe = {0};
    va_list arguments;
    va_start(arguments, format);
    text_vprintf(&raw, format, arguments);
    va_end(arguments);
    text_add_printable(&safe, text_slice(&raw));
    text_free(&raw);
    notes->details[kind] = safe.bytes;
}

void notes_take(struct notes *notes, struct notes *from)
{
    for (size_t kind = 0; kind < NOTE_KIND_COUNT; kind++) {
        notes->counts[kind] += from->counts[kind];
        if (!notes->details[kind]) {
            notes->details[kind] = from->details[kind];
            from->details[kind] = NULL;
        }
    }
    notes_free(from);
}

enum note_kind note_kind_named(const char *name)
{
    enum note_kind kind = 0;
    while (kind + 1 < NOTE_KIND_COUNT && !same_string(note_types[kind].name, name))
        kind++;
    return kind;
}
