/*
 * This file handles the ranges of NVTX's payload extension. They share their stacks with ordinary
 * ranges. Of a payload only the entry that its schema marks as the message is read.
 */
#include "record/nvtx.h"

#if defined(HAVE_NVTX) && __has_include(<nvtx3/nvToolsExtPayload.h>)
#include <search.h>
#include <stdlib.h>

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExtPayload.h>

#include "record/threads.h"

struct schema {
    nvtxDomainHandle_t domain;
    uint64_t id;
    nvtxPayloadSchemaEntry_t message; /* its type is 0 if there is none that we can locate */
    char name[];
};

static void *schemas; /* a tree, under nvtx_lock; they are never freed */

static int compare_schemas(const void *a, const void *b)
{
    const struct schema *left = a;
    const struct schema *right = b;
    int order = compare_i64((intptr_t)left->domain, (intptr_t)right->domain);
    return order ? order : compare_i64((int64_t)left->id, (int64_t)right->id);
}

static nvtxPayloadSchemaEntry_t find_message(const nvtxPayloadSchemaAttr_t *attributes)
{
    const uint64_t roles =
        NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE | NVTX_PAYLOAD_ENTRY_FLAG_TIMESTAMP;
    bool is_counted = attributes->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES;
    const nvtxPayloadSchemaEntry_t *entries =
        attributes->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES ? attributes->entries : NULL;
    for (size_t i = 0; entries && (!is_counted || i < attributes->numEntries) && entries[i].type;
         i++)
        /* After the first entry, an offset of 0 means that it was left for a tool to work out. */
        if ((entries[i].flags & roles) == NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE &&
            (!i || entries[i].offset))
            return entries[i];
    return (nvtxPayloadSchemaEntry_t){0};
}

static uint64_t register_schema(nvtxDomainHandle_t domain,
                                const nvtxPayloadSchemaAttr_t *attributes)
{
    static uint64_t next_id = NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START;
    if (!attributes || own_state == &busy_state)
        return 0;
    struct name name = name_of(
        attributes->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME ? attributes->name : NULL);
    struct schema *schema = calloc(1, sizeof *schema + name.length + 1);
    if (!schema)
        return 0;
    nvtx_lock();
    bool has_id = attributes->fieldMask & NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID;
    uint64_t id = has_id && attributes->schemaId ? attributes->schemaId : next_id++;
    *schema = (struct schema){domain, id, find_message(attributes)};
    memcpy(schema->name, name.text, name.length);
    struct schema **kept = tsearch(schema, &schemas, compare_schemas);
    if (!kept || *kept != schema)
        free(schema);
    nvtx_unlock();
    return id;
}

static const struct schema *find_schema(nvtxDomainHandle_t domain, uint64_t id)
{
    if (own_state == &busy_state)
        return NULL;
    nvtx_lock();
    struct schema **found = tfind(&(struct schema){domain, .id = id}, &schemas, compare_schemas);
    const struct schema *schema = found ? *found : NULL;
    nvtx_unlock();
    return schema;
}

struct message_text {
    char text[256];
};

/* Makes the payload's message that of `event`. Returns false if it has none that we can read. */
static bool read_message(const nvtxPayloadSchemaEntry_t *entry, const nvtxPayloadData_t *data,
                         nvtxEventAttributes_t *event, struct message_text *copy)
{
    const uint64_t relative =
        NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_BASE | NVTX_PAYLOAD_ENTRY_FLAG_OFFSET_FROM_HERE;
    bool is_handle = entry->type == NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE;
    bool is_text = entry->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING ||
                   entry->type == NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF8;
    bool is_pointer = entry->flags & NVTX_PAYLOAD_ENTRY_FLAG_POINTER;
    if (!(is_text || (is_handle && !is_pointer)) || entry->flags & relative || !data->payload ||
        entry->offset >= data->size)
        return false;
    const char *place = (const char *)data->payload + entry->offset;
    size_t room = data->size - entry->offset;
    uint64_t array = NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_TYPE(entry->flags);
    event->messageType = is_handle ? NVTX_MESSAGE_TYPE_REGISTERED : NVTX_MESSAGE_TYPE_ASCII;
    /* Text is in the payload itself only if the entry gives its length, or says a NUL ends it. */
    if (is_handle || is_pointer || (!array && !entry->arrayOrUnionDetail)) {
        if (room >= sizeof event->message)
            memcpy(&event->message, place, sizeof event->message);
        return event->message.ascii;
    }
    if (array != NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED)
        room = array > NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE
                   ? 0
                   : min_size(room, entry->arrayOrUnionDetail);
    snprintf(copy->text, sizeof copy->text, "%.*s", (int)min_size(room, sizeof copy->text), place);
    event->message.ascii = copy->text;
    return *copy->text;
}

/* A range is called by its message, or failing that by the name of its schema. */
static uint64_t begin(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count,
                      enum word_tag tag)
{
    struct message_text copy;
    const char *fallback = "";
    for (size_t i = 0; payloads && i < count; i++) {
        nvtxEventAttributes_t event = {0};
        const struct schema *schema = find_schema(domain, payloads[i].schemaId);
        if (schema && read_message(&schema->message, &payloads[i], &event, &copy))
            return nvtx_begin_event(domain, &event, tag);
        fallback = schema && !*fallback ? schema->name : fallback;
    }
    return nvtx_begin_event(
        domain,
        &(nvtxEventAttributes_t){.messageType = NVTX_MESSAGE_TYPE_ASCII, .message.ascii = fallback},
        tag);
}

static int push(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count)
{
    begin(domain, payloads, count, WORD_PUSH);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads, size_t count)
{
    (void)payloads, (void)count;
    return nvtx_pop(domain);
}

static nvtxRangeId_t start(nvtxDomainHandle_t domain, const nvtxPayloadData_t *payloads,
                           size_t count)
{
    return begin(domain, payloads, count, WORD_START);
}

static void end(nvtxDomainHandle_t domain, nvtxRangeId_t id, const nvtxPayloadData_t *payloads,
                size_t count)
{
    (void)domain, (void)payloads, (void)count;
    nvtx_end(id);
}

/* Libraries skip their ranges in a domain that is not enabled. */
static uint8_t is_enabled(nvtxDomainHandle_t domain)
{
    (void)domain;
    return true;
}

/* NVTX calls this once for each extension in each shared object that uses it. */
__attribute__((visibility("default"))) int
InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module);

int InitializeInjectionNvtxExtension(nvtxExtModuleInfo_t *module)
{
    const intptr_t handlers[] = {
        [NVTX3EXT_CBID_nvtxPayloadSchemaRegister] = (intptr_t)register_schema,
        [NVTX3EXT_CBID_nvtxRangePushPayload] = (intptr_t)push,
        [NVTX3EXT_CBID_nvtxRangePopPayload] = (intptr_t)pop,
        [NVTX3EXT_CBID_nvtxRangeStartPayload] = (intptr_t)start,
        [NVTX3EXT_CBID_nvtxRangeEndPayload] = (intptr_t)end,
        [NVTX3EXT_CBID_nvtxDomainIsEnabled] = (intptr_t)is_enabled,
    };
    if (module->moduleId != NVTX_EXT_PAYLOAD_MODULEID ||
        module->compatId != NVTX_EXT_PAYLOAD_COMPATID || !module->segmentsCount)
        return true;
    for (size_t i = 0; i < min_size(COUNT_OF(handlers), module->segments->slotCount); i++)
        if (handlers[i])
            module->segments->functionSlots[i] = handlers[i];
    return true;
}

#endif
