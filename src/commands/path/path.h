/*
 * The command `path` (path.c) gives the ledger of each process's critical path, which may lead
 * through other ranks. Reading a file books the last piece of its own paths (ledger.c), and keeps
 * only the lengths of its other pieces. route.c then chains those through the collectives, and the
 * few files that hold a piece in use are read again to book it. screen.c draws the bars, and
 * marks.c lists the path for timelines.
 */
#pragma once

#include "commands/commands.h"
#include "measure/path/walk.h"
#include "query/path_steps.h"

enum { OWNERS = PATH_TALLIES, PIECES, LEDGER, TOTALS, MARKS };

/* The first four are those of the path's owner. The keys KEY_ON_ say where the time was spent. */
enum key {
    KEY_RANK,
    KEY_PID,
    KEY_START,
    KEY_STEP,
    KEY_CLASS,
    KEY_ON_RANK,
    KEY_CATEGORY,
    KEY_KERNEL,
    KEY_CALL,
    KEY_OPERATOR,
    KEY_RANGE,
    KEY_MODULE,
    KEY_SOURCE,
    KEY_ROOFLINE,
    KEY_ON_FILE,
    KEY_ON_PID,
    KEY_ON_START,
    KEY_DEVICE,
    KEY_STREAM,
    KEY_COUNT
};

/* A struct piece, of the collective with the same row number or of an owner's last step. */
struct piece_row {
    int64_t length, covered, collective;
};

/* A process with a path. The rows are in the order of next_stepping. */
struct owner_row {
    int64_t file, process;
    struct piece_row last;
    int64_t queue_median, queue_most;
    int64_t communicates;
};

struct totals_row {
    int64_t has_gpu_work;
    int64_t time, unexplained;
};

/* A stretch of a piece that lies on the paths of `paths` owners. */
struct visit {
    int64_t op;                         /* the collective at whose end the piece ends */
    int64_t from, to;                   /* how long before that the stretch ends and starts */
    int64_t rank, pid, step, piece_end; /* the owner's, where they are keys */
    int64_t file;                       /* an id in the state's `files` */
    int64_t paths;
};

struct state {
    enum key keys[KEY_COUNT]; /* a row of LEDGER has these, then `has_gpu_work`, then the time */
    size_t key_count;
    unsigned wanted;        /* a bit for each */
    struct peak_rates peak; /* from --peak */
    struct pool files;
    struct tally visits; /* by file and operation, once route.c has found them all */
};

#define KEY_BIT(key) (1U << (key))

/* How far a walk back along an owner's path has come. Times are the owner's, on the run's clock. */
struct traveller {
    const struct state *state;
    struct stepping steps; /* those that it has not passed yet */
    int64_t rank, pid;
    int64_t piece_end, reached;
};

struct traveller start_travelling(const struct state *state, struct stepping steps, int64_t rank,
                                  int64_t pid);
/* Gives, one by one, the stretches of the next piece that lie in selected steps. */
bool next_visit(struct traveller *traveller, struct piece_row piece, struct visit *visit);

gtl_error *reduce_ledger(const gtl_query *query, struct view *view, struct tally *tallies);
gtl_error *book_visits(const gtl_query *query, struct view *view, struct tally *tallies);
/* Books time that lies in no file. */
gtl_error *book_before_capture(const struct state *state, const struct visit *visit,
                               bool has_gpu_work, struct pool *strings, struct tally *tallies);

/* Books the rest of the owners' paths. Sets `lacks_peers` if a collective is not matched. */
gtl_error *follow_routes(gtl_query *query, const struct query_results *results,
                         const struct stepping *owners, size_t count, bool *lacks_peers);

void render_ledger(const struct page *page, const struct printout *printout);
