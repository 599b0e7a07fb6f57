#include "base/pipeline.h"

#include <pthread.h>

#include "base/arena.h"
#include "base/memory_limit.h"

#define STACK_SIZE (8 * MIB) /* the demangler recurses deeply */

struct outcome {
    bool ready;
    gtl_error *error;
};

struct shared {
    const struct pipeline *pipeline;
    struct memory_limit *limit;
    pthread_mutex_t claiming; /* taken before `lock` */
    pthread_mutex_t lock;     /* guards the rest */
    pthread_cond_t progressed;
    struct outcome *outcomes;
    size_t count;
    size_t claimed;
    size_t consumed;
    bool consuming;
    gtl_error *error;
};

static bool wait_for_item(struct shared *shared, size_t *item)
{
    pthread_mutex_lock(&shared->lock);
    while (!shared->error && shared->claimed < shared->count &&
           shared->claimed >= shared->consumed + shared->pipeline->window)
        pthread_cond_wait(&shared->progressed, &shared->lock);
    bool found = !shared->error && shared->claimed < shared->count;
    *item = shared->claimed;
    shared->claimed += found;
    pthread_mutex_unlock(&shared->lock);
    return found;
}

static bool claim_item(struct shared *shared, size_t *item, gtl_error **error)
{
    const struct pipeline *pipeline = shared->pipeline;
    bool is_last = false;
    pthread_mutex_lock(&shared->claiming);
    bool found = wait_for_item(shared, item);
    *error = found && pipeline->claim ? pipeline->claim(pipeline->context, *item, &is_last) : NULL;
    if (is_last || *error) {
        pthread_mutex_lock(&shared->lock);
        shared->count = *item + 1;
        pthread_mutex_unlock(&shared->lock);
    }
    pthread_mutex_unlock(&shared->claiming);
    return found;
}

/* Called with the lock held, by whichever thread finds nobody else consuming. */
static void consume_ready_items(struct shared *shared)
{
    const struct pipeline *pipeline = shared->pipeline;
    shared->consuming = true;
    while (!shared->error) {
        size_t item = shared->consumed;
        struct outcome outcome = shared->outcomes[item % pipeline->window];
        if (!outcome.ready)
            break;
        shared->outcomes[item % pipeline->window] = (struct outcome){0};
        pthread_mutex_unlock(&shared->lock);
        if (!outcome.error && pipeline->consume)
            outcome.error = pipeline->consume(pipeline->context, item);
        pthread_mutex_lock(&shared->lock);
        shared->error = outcome.error;
        shared->consumed++;
        pthread_cond_broadcast(&shared->progressed);
    }
    shared->consuming = false;
}

static void *work(void *argument)
{
    struct shared *shared = argument;
    const struct pipeline *pipeline = shared->pipeline;
    size_t item;
    gtl_error *error;
    use_memory_limit(shared->limit);
    while (claim_item(shared, &item, &error)) {
        if (!error)
            error = pipeline->produce(pipeline->context, item);
        pthread_mutex_lock(&shared->lock);
        shared->outcomes[item % pipeline->window] = (struct outcome){true, error};
        if (!shared->consuming)
            consume_ready_items(shared);
        pthread_mutex_unlock(&shared->lock);
    }
    return NULL;
}

gtl_error *pipeline_run(const struct pipeline *pipeline)
{
    size_t threads = min_size(pipeline->threads, pipeline->count);
    struct arena arena = {0};
    pthread_t *helpers = arena_array(&arena, pthread_t, threads);
    struct shared shared = {
        .pipeline = pipeline,
        .limit = current_memory_limit(),
        .claiming = PTHREAD_MUTEX_INITIALIZER,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .progressed = PTHREAD_COND_INITIALIZER,
        .outcomes = arena_array(&arena, struct outcome, pipeline->window),
        .count = pipeline->count,
    };
    if (!helpers || !shared.outcomes) {
        arena_free(&arena);
        return out_of_memory();
    }

    /* A thread that cannot start only leaves more work for the others. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    size_t started = 0;
    while (started + 1 < threads && !pthread_create(&helpers[started], &attributes, work, &shared))
        started++;
    pthread_attr_destroy(&attributes);
    work(&shared);
    while (started)
        pthread_join(helpers[--started], NULL);

    for (size_t i = 0; i < pipeline->window; i++)
        gtl_error_destroy(shared.outcomes[i].error);
    arena_free(&arena);
    return shared.error;
}
