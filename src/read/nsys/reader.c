/* This file resolves the strings, threads and GPUs that the events of a capture refer to. */
#include "read/nsys/nsys.h"

struct nsys_reader new_nsys_reader(struct profile *profile, unsigned parts)
{
    profile->has_own_zero = true;
    return (struct nsys_reader){.profile = profile, .parts = parts, .last_event = -TIME_LIMIT};
}

void free_nsys_reader(struct nsys_reader *nsys)
{
    vec_free(&nsys->strings);
    vec_free(&nsys->gpus);
    vec_free(&nsys->domain_names);
    vec_free(&nsys->metrics.tracks);
    pool_free(&nsys->metrics.keys);
    intmap_free(&nsys->metrics.sources);
    intmap_free(&nsys->domain_index);
    intmap_free(&nsys->string_index);
    intmap_free(&nsys->gpu_of_cuda_device);
    intmap_free(&nsys->devices);
    intmap_free(&nsys->processes);
    intmap_free(&nsys->threads);
    arena_free(&nsys->arena);
}

static int64_t cuda_device_key(int64_t pid, int64_t cuda_number)
{
    return (int64_t)((uint64_t)pid << 32 |
                     (cuda_number == UNKNOWN ? UINT32_MAX : (uint32_t)cuda_number));
}

string_id nsys_string(struct nsys_reader *nsys, struct db_value value)
{
    if (value.type == DB_TEXT)
        return value.length ? profile_add_text(nsys->profile, db_text(value)) : 0;
    struct shared_string *string = shared_string(nsys, value);
    if (string && !string->id && is_name(string->text))
        string->id = profile_add_text(nsys->profile, string->text);
    return string ? string->id : 0;
}

uint32_t nsys_new_process(struct nsys_reader *nsys, int64_t global_id)
{
    uint32_t process = profile_process(nsys->profile, global_id >> ID_BITS, pid_of(global_id));
    return intmap_set(&nsys->processes, global_id, process) ? process : NO_INDEX;
}

uint32_t nsys_new_thread(struct nsys_reader *nsys, int64_t global_id)
{
    uint32_t thread = profile_thread(nsys->profile, nsys_process(nsys, global_id), global_id,
                                     global_id == UNKNOWN ? UNKNOWN : global_id & ID_MASK);
    return intmap_set(&nsys->threads, global_id, thread) ? thread : NO_INDEX;
}

uint32_t nsys_gpu(struct nsys_reader *nsys, int64_t id)
{
    uint32_t index = profile_device(nsys->profile, id);
    for (size_t i = 0; index != NO_INDEX && i < nsys->gpus.count; i++)
        if (nsys->gpus.items[i].device.number == id)
            nsys->profile->devices.items[index] = nsys->gpus.items[i].device;
    return index;
}

/* Each process numbers the GPUs that it can see from 0; we use the machine's numbers. */
static int64_t gpu_id_of(const struct nsys_reader *nsys, int64_t key, int64_t cuda_number)
{
    uint32_t mapped = intmap_get(&nsys->gpu_of_cuda_device, key);
    if (mapped != NO_INDEX)
        return mapped;
    int64_t id = cuda_number;
    size_t claimants = 0;
    for (size_t i = 0; i < nsys->gpus.count; i++) {
        if (nsys->gpus.items[i].cuda_number == cuda_number) {
            id = nsys->gpus.items[i].device.number;
            claimants++;
        }
    }
    return claimants == 1 ? id : cuda_number;
}

uint32_t nsys_device(struct nsys_reader *nsys, int64_t global_id, int64_t cuda_number)
{
    int64_t key = cuda_device_key(pid_of(global_id), cuda_number);
    uint32_t device = intmap_get(&nsys->devices, key);
    if (device != NO_INDEX)
        return device;
    device = nsys_gpu(nsys, gpu_id_of(nsys, key, cuda_number));
    return intmap_set(&nsys->devices, key, device) ? device : NO_INDEX;
}

gtl_error *take_gpu(void *context, const struct db_value *row)
{
    enum { ID, OLD_ID, CUDA_NUMBER, NAME, UUID, BUS, MEMORY, SMS, MAJOR, MINOR, BANDWIDTH };
    struct nsys_reader *nsys = context;
    struct device gpu = {
        .number = db_integer(row[ID].type == DB_NULL ? row[OLD_ID] : row[ID]),
        .name = nsys_string(nsys, row[NAME]),
        .uuid = nsys_string(nsys, row[UUID]),
        .bus = nsys_string(nsys, row[BUS]),
        .memory_bytes = db_integer(row[MEMORY]),
    };
    set_device_limits(&gpu, db_integer(row[SMS]), db_integer(row[MAJOR]), db_integer(row[MINOR]),
                      db_integer(row[BANDWIDTH]));
    CHECK_ALLOC(vec_push(&nsys->gpus, (struct gpu_record){gpu, db_integer(row[CUDA_NUMBER])}));
    return NULL;
}

/* Captures from 2020 identify the GPU by its bus, and later ones by its id. */
gtl_error *take_cuda_device(void *context, const struct db_value *row)
{
    enum { PID, CUDA_NUMBER, GPU };
    struct nsys_reader *nsys = context;
    int64_t id = db_integer(row[GPU]);
    string_id bus = row[GPU].type == DB_TEXT ? nsys_string(nsys, row[GPU]) : 0;
    for (size_t i = 0; bus && i < nsys->gpus.count; i++)
        if (nsys->gpus.items[i].device.bus == bus)
            id = nsys->gpus.items[i].device.number;
    int64_t key = cuda_device_key(db_integer(row[PID]), db_integer(row[CUDA_NUMBER]));
    CHECK_ALLOC(id < 0 || id >= NO_INDEX ||
                intmap_set(&nsys->gpu_of_cuda_device, key, (uint32_t)id));
    return NULL;
}
