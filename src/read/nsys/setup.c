/* What events refer to: strings, processes, threads and GPUs. */
#include "read/nsys/export.h"

/* A global id holds the thread in its low 24 bits, the process in the next 24, then the machine. */
#define ID_BITS 24
#define ID_MASK ((1 << ID_BITS) - 1)

static int64_t pid_of(int64_t global_id)
{
    return global_id == UNKNOWN ? UNKNOWN : global_id >> ID_BITS & ID_MASK;
}

static int64_t cuda_device_key(int64_t pid, int64_t cuda_number)
{
    return (int64_t)((uint64_t)pid << 32 |
                     (cuda_number == UNKNOWN ? UINT32_MAX : (uint32_t)cuda_number));
}

string_id export_string(struct export *export, struct db_value value)
{
    if (value.type == DB_TEXT)
        return value.length ? profile_add_text(export->profile, db_text(value)) : 0;
    struct shared_string *string = shared_string(export, value);
    if (string && !string->id)
        string->id = profile_add_text(export->profile, string->text);
    return string ? string->id : 0;
}

uint32_t export_process(struct export *export, int64_t global_id)
{
    return profile_process(export->profile, global_id >> ID_BITS, pid_of(global_id));
}

uint32_t export_new_thread(struct export *export, int64_t global_id)
{
    uint32_t thread = profile_thread(export->profile, export_process(export, global_id), global_id,
                                     global_id == UNKNOWN ? UNKNOWN : global_id & ID_MASK);
    return intmap_set(&export->threads, global_id, thread) ? thread : NO_INDEX;
}

uint32_t export_gpu(struct export *export, int64_t id)
{
    uint32_t index = profile_device(export->profile, id);
    for (size_t i = 0; index != NO_INDEX && i < export->gpus.count; i++) {
        const struct gpu_record *gpu = &export->gpus.items[i];
        if (gpu->id == id)
            export->profile->devices.items[index] = (struct device){
                id, gpu->name, gpu->uuid, gpu->bus, .memory_bytes = gpu->memory_bytes};
    }
    return index;
}

/* Each process numbers the GPUs that it can see from 0; we use the machine's numbers. */
static int64_t gpu_id_of(const struct export *export, int64_t key, int64_t cuda_number)
{
    uint32_t mapped = intmap_get(&export->gpu_of_cuda_device, key);
    if (mapped != NO_INDEX)
        return mapped;
    int64_t id = cuda_number;
    size_t claimants = 0;
    for (size_t i = 0; i < export->gpus.count; i++) {
        if (export->gpus.items[i].cuda_number == cuda_number) {
            id = export->gpus.items[i].id;
            claimants++;
        }
    }
    return claimants == 1 ? id : cuda_number;
}

uint32_t export_device(struct export *export, int64_t global_id, int64_t cuda_number)
{
    int64_t key = cuda_device_key(pid_of(global_id), cuda_number);
    uint32_t device = intmap_get(&export->devices, key);
    if (device != NO_INDEX)
        return device;
    device = export_gpu(export, gpu_id_of(export, key, cuda_number));
    return intmap_set(&export->devices, key, device) ? device : NO_INDEX;
}

static gtl_error *take_string(void *context, const struct db_value *row)
{
    struct export *export = context;
    struct shared_string string = {.text = db_text(row[1])};
    string.text.start = arena_copy(&export->arena, string.text);
    NEED(string.text.start &&
         intmap_set(&export->string_index, db_integer(row[0]), (uint32_t) export->strings.count) &&
         vec_push(&export->strings, string));
    return NULL;
}

static gtl_error *take_gpu(void *context, const struct db_value *row)
{
    enum { ID, OLD_ID, CUDA_NUMBER, NAME, UUID, BUS, MEMORY };
    struct export *export = context;
    struct gpu_record gpu = {
        .id = db_integer(row[ID].type == DB_NULL ? row[OLD_ID] : row[ID]),
        .cuda_number = db_integer(row[CUDA_NUMBER]),
        .name = export_string(export, row[NAME]),
        .uuid = export_string(export, row[UUID]),
        .bus = export_string(export, row[BUS]),
        .memory_bytes = db_integer(row[MEMORY]),
    };
    NEED(vec_push(&export->gpus, gpu));
    return NULL;
}

/* Exports of 2020 name the GPU by its bus, later ones by its id. */
static gtl_error *take_cuda_device(void *context, const struct db_value *row)
{
    enum { PID, CUDA_NUMBER, GPU };
    struct export *export = context;
    int64_t id = db_integer(row[GPU]);
    string_id bus = row[GPU].type == DB_TEXT ? export_string(export, row[GPU]) : 0;
    for (size_t i = 0; bus && i < export->gpus.count; i++)
        if (export->gpus.items[i].bus == bus)
            id = export->gpus.items[i].id;
    int64_t key = cuda_device_key(db_integer(row[PID]), db_integer(row[CUDA_NUMBER]));
    NEED(id < 0 || id >= NO_INDEX || intmap_set(&export->gpu_of_cuda_device, key, (uint32_t)id));
    return NULL;
}

gtl_error *read_capture_setup(struct export *export)
{
    export->profile->has_own_zero = true;
    TRY(scan_table(export, "StringIds", take_string, export, "id!", "value!"));
    TRY(scan_table(export, "TARGET_INFO_GPU", take_gpu, export, "id", "deviceId", "cuDevice",
                   "name", "uuid", "busLocation", "totalMemory"));
    TRY(scan_table(export, "TARGET_INFO_CUDA_GPU", take_cuda_device, export, "pid", "deviceId",
                   "pciBusId"));
    return scan_table(export, "TARGET_INFO_CUDA_DEVICE", take_cuda_device, export, "pid", "cudaId",
                      "gpuId");
}
