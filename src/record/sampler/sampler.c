#include "record/sampler/sampler.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/sampler/gpus.h"
#include "record/sampler/machine.h"

#define HOST_SHARE 140000 /* ns of CPU time in each tick */

pthread_mutex_t vendor_start_lock = PTHREAD_MUTEX_INITIALIZER;

struct sampler {
    struct folder folder;
    char notices[PATH_MAX];
    off_t notices_read;
    int64_t interval;
    bool reads_sm_activity;
    bool has_turn;
    void *lock; /* a mapping of the notices, which keeps them locked without a descriptor */
    struct budget host_budget;
    struct process_tree tree;
    struct gpus *gpus;
    struct stream stream;
};

struct sampler *sampler_create(const struct folder *folder, int64_t interval,
                               bool reads_sm_activity)
{
    struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return NULL;
    sampler->folder = *folder;
    sampler->host_budget = sampler->tree.news_budget = SAVED_UP;
    sampler->interval = interval;
    sampler->reads_sm_activity = reads_sm_activity;
    folder_notices_path(folder, sampler->notices);
    return sampler;
}

/* Where the file system has no locks, all sample, and the reader keeps one of them at a time. */
static bool take_lock(struct sampler *sampler)
{
    int fd = open(sampler->notices, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    bool is_ours = flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
    void *mapping = is_ours ? mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0) : MAP_FAILED;
    close(fd);
    if (mapping != MAP_FAILED) {
        madvise(mapping, 1, MADV_DONTFORK);
        sampler->lock = mapping;
    }
    return is_ours;
}

static void take_over(struct sampler *sampler)
{
    struct record_file *file = record_file_create(&sampler->folder, ROLE_OF_SAMPLER);
    sampler->has_turn = file || !lacks_descriptors(errno);
    if (!file)
        return;
    stream_open(&sampler->stream, file);
    record_file_release(file);
    struct machine_record machine = describe_machine();
    machine.interval = sampler->interval;
    pthread_mutex_lock(&vendor_start_lock);
    sampler->gpus = gpus_open(&sampler->stream, &machine, sampler->reads_sm_activity);
    pthread_mutex_unlock(&vendor_start_lock);
    STREAM_ADD(&sampler->stream, RECORD_MACHINE, &machine, NULL);
}

static void read_notices(struct sampler *sampler)
{
    struct stat status;
    if (stat(sampler->notices, &status) != 0 || status.st_size <= sampler->notices_read)
        return;
    int fd = open(sampler->notices, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    for (struct notice notice;
         pread(fd, &notice, sizeof notice, sampler->notices_read) == sizeof notice;
         sampler->notices_read += sizeof notice) {
        if (notice.pid)
            tree_add_root(&sampler->tree, notice.pid, notice.process_start);
        else if (sampler->gpus)
            gpus_mark_own(sampler->gpus, notice.gpu);
    }
    close(fd);
}

bool sampler_tick(struct sampler *sampler, bool is_forced)
{
    bool takes_over = !sampler->has_turn && (sampler->lock || take_lock(sampler));
    if (takes_over)
        take_over(sampler);
    takes_over &= sampler->has_turn;
    stream_resume(&sampler->stream);
    if (!sampler->stream.file)
        return takes_over;
    read_notices(sampler);
    tree_refresh(&sampler->tree, is_forced);
    if (budget_begin(&sampler->host_budget, HOST_SHARE, is_forced)) {
        struct host_sample sample = {.time = monotonic_now()};
        sample_machine(&sample);
        if (sample_tree(&sampler->tree, &sample))
            STREAM_ADD(&sampler->stream, RECORD_HOST_SAMPLE, &sample, NULL);
        else
            record_file_count_missed(sampler->stream.file, 1);
        budget_end(&sampler->host_budget, HOST_SHARE);
    }
    if (sampler->gpus)
        gpus_sample(sampler->gpus, &sampler->tree, is_forced);
    return takes_over;
}

void sampler_destroy(struct sampler *sampler)
{
    if (sampler->stream.file)
        STORE(sampler->stream.file->header->ended, monotonic_now());
    stream_close(&sampler->stream);
    if (sampler->lock)
        munmap(sampler->lock, 1);
    gpus_close(sampler->gpus);
    tree_free(&sampler->tree);
    free(sampler);
}
