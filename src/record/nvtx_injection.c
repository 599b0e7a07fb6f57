/* This file has the handlers that NVTX calls in a program that has this library injected. */
#include <search.h>
#include <stdlib.h>
#include <wchar.h>

#include "record/nvtx.h"
#include "record/threads.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void nvtx_lock(void)
{
    pthread_mutex_lock(&lock);
}

void nvtx_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

#ifdef HAVE_NVTX
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>

#include "base/utf8.h"

#define LONGEST_WIDE_NAME 4096 /* bytes, on the stack */

/* A handle stands for a domain or a registered string. Equal ones share it for good. */
struct handle {
    struct name name;
    uint32_t number; /* of a domain; the default one is 0 */
    const struct handle *earlier_domain;
};

static void *domains;
static void *strings;
static const struct handle *last_domain;

static int compare_handles(const void *a, const void *b)
{
    return compare_i64((int64_t)((const struct handle *)a)->name.hash,
                       (int64_t)((const struct handle *)b)->name.hash);
}

static struct handle *add_handle(void **tree, struct name name)
{
    struct handle *handle = calloc(1, sizeof *handle + name.length + 1);
    if (!handle)
        return NULL;
    name.text = memcpy(handle + 1, name.text, name.length);
    handle->name = name;
    if (!tsearch(handle, tree, compare_handles)) {
        free(handle);
        return NULL;
    }
    if (tree == &domains) {
        handle->number = (last_domain ? last_domain->number + 1 : 1) % WORD_ARGUMENT_LIMIT;
        handle->earlier_domain = last_domain;
        last_domain = handle;
    }
    return handle;
}

static void *find_handle(void **tree, const char *text)
{
    struct handle wanted = {.name = name_of(text)};
    if (own_state == &busy_state)
        return NULL;
    nvtx_lock();
    struct handle **found = tfind(&wanted, tree, compare_handles);
    struct handle *handle = found ? *found : add_handle(tree, wanted.name);
    nvtx_unlock();
    return handle;
}

struct narrow {
    char text[LONGEST_WIDE_NAME + 8];
};

/* Converts to UTF-8 by hand, because the C library's conversions depend on the program's locale. */
static const char *narrow(struct narrow *out, const wchar_t *wide)
{
    size_t length = 0;
    for (; wide && *wide && length < LONGEST_WIDE_NAME; wide++)
        length += utf8_encode((uint32_t)*wide, out->text + length);
    out->text[length] = '\0';
    return out->text;
}

static uint32_t number_of(const void *domain)
{
    return domain ? ((const struct handle *)domain)->number : 0;
}

static ALWAYS_INLINE uint64_t begin_on(struct thread_state *thread, const void *domain,
                                       struct name name, enum word_tag tag)
{
    struct stream *stream = &thread->stream;
    if (number_of(domain) > thread->domains_written) {
        for (const struct handle *unwritten = domain;
             number_of(unwritten) > thread->domains_written; unwritten = unwritten->earlier_domain)
            STREAM_ADD(stream, RECORD_DOMAIN, &(struct domain_record){unwritten->number},
                       unwritten->name.text);
        thread->domains_written = number_of(domain);
    }
    uint32_t slot = stream_name(stream, name, number_of(domain));
    if (tag == WORD_START)
        return stream_start_range(stream, tag, slot, fast_clock_now(&thread->clock));
    stream_add_word(stream, tag, slot, fast_clock_now(&thread->clock));
    return 0;
}

static ALWAYS_INLINE uint64_t begin(const void *domain, struct name name, enum word_tag tag)
{
    struct thread_state *thread = enter_thread();
    if (!thread)
        return 0;
    uint64_t id = records_new_range(thread) ? begin_on(thread, domain, name, tag) : 0;
    leave_thread(thread);
    return id;
}

static __attribute__((noinline)) uint64_t begin_wide(const void *domain, const wchar_t *wide,
                                                     enum word_tag tag)
{
    struct narrow buffer;
    return begin(domain, name_of(narrow(&buffer, wide)), tag);
}

uint64_t nvtx_begin_event(const void *domain, const nvtxEventAttributes_t *event, enum word_tag tag)
{
    int32_t type = event ? event->messageType : NVTX_MESSAGE_UNKNOWN;
    if (type == NVTX_MESSAGE_TYPE_UNICODE)
        return begin_wide(domain, event->message.unicode, tag);
    bool is_registered = type == NVTX_MESSAGE_TYPE_REGISTERED && event->message.registered;
    return begin(domain,
                 is_registered
                     ? ((const struct handle *)event->message.registered)->name
                     : name_of(type == NVTX_MESSAGE_TYPE_ASCII ? event->message.ascii : NULL),
                 tag);
}

/* Pushes and pops return what they do without a tool, so the program behaves as it would then. */

static int push_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    nvtx_begin_event(domain, event, WORD_PUSH);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_event(const nvtxEventAttributes_t *event)
{
    return push_in_domain(NULL, event);
}

static int push_text(const char *text)
{
    begin(NULL, name_of(text), WORD_PUSH);
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int push_wide(const wchar_t *text)
{
    begin_wide(NULL, text, WORD_PUSH);
    return NVTX_NO_PUSH_POP_TRACKING;
}

int nvtx_pop(nvtxDomainHandle_t domain)
{
    struct thread_state *thread = enter_thread();
    if (thread) {
        stream_add_word(&thread->stream, WORD_POP, number_of(domain),
                        fast_clock_now(&thread->clock));
        leave_thread(thread);
    }
    return NVTX_NO_PUSH_POP_TRACKING;
}

static int pop(void)
{
    return nvtx_pop(NULL);
}

static nvtxRangeId_t start_in_domain(nvtxDomainHandle_t domain, const nvtxEventAttributes_t *event)
{
    return nvtx_begin_event(domain, event, WORD_START);
}

static nvtxRangeId_t start_event(const nvtxEventAttributes_t *event)
{
    return nvtx_begin_event(NULL, event, WORD_START);
}

static nvtxRangeId_t start_text(const char *text)
{
    return begin(NULL, name_of(text), WORD_START);
}

static nvtxRangeId_t start_wide(const wchar_t *text)
{
    return begin_wide(NULL, text, WORD_START);
}

void nvtx_end(nvtxRangeId_t id)
{
    struct thread_state *thread = enter_thread();
    if (thread) {
        stream_end_range(&thread->stream, id, fast_clock_now(&thread->clock));
        leave_thread(thread);
    }
}

static void end_in_domain(nvtxDomainHandle_t domain, nvtxRangeId_t id)
{
    (void)domain;
    nvtx_end(id);
}

static void name_thread(uint32_t tid, const char *text)
{
    struct thread_state *thread = enter_thread();
    if (thread) {
        STREAM_ADD(&thread->stream, RECORD_THREAD_NAME, &(struct thread_record){tid}, text);
        leave_thread(thread);
    }
}

static void name_thread_wide(uint32_t tid, const wchar_t *text)
{
    name_thread(tid, narrow(&(struct narrow){""}, text));
}

static nvtxDomainHandle_t create_domain(const char *text)
{
    return find_handle(&domains, text);
}

static nvtxDomainHandle_t create_domain_wide(const wchar_t *text)
{
    return create_domain(narrow(&(struct narrow){""}, text));
}

static nvtxStringHandle_t register_string(nvtxDomainHandle_t domain, const char *text)
{
    (void)domain;
    return find_handle(&strings, text);
}

static nvtxStringHandle_t register_wide(nvtxDomainHandle_t domain, const wchar_t *text)
{
    return register_string(domain, narrow(&(struct narrow){""}, text));
}

#define HOOK(module, call, handler)                           \
    {                                                         \
        NVTX_CB_MODULE_##module, NVTX_CBID_##module##_##call, \
            (NvtxFunctionPointer)(nvtx##call##_impl_fntype)   \
        {                                                     \
            handler                                           \
        }                                                     \
    }

/* The calls that get no handler here, such as marks and categories, do nothing. */
static bool install_hooks(const NvtxExportTableCallbacks *callbacks)
{
    const struct {
        NvtxCallbackModule module;
        unsigned id;
        NvtxFunctionPointer handler;
    } hooks[] = {
        HOOK(CORE, RangePushA, push_text),
        HOOK(CORE, RangePushW, push_wide),
        HOOK(CORE, RangePushEx, push_event),
        HOOK(CORE, RangePop, pop),
        HOOK(CORE, RangeStartA, start_text),
        HOOK(CORE, RangeStartW, start_wide),
        HOOK(CORE, RangeStartEx, start_event),
        HOOK(CORE, RangeEnd, nvtx_end),
        HOOK(CORE, NameOsThreadA, name_thread),
        HOOK(CORE, NameOsThreadW, name_thread_wide),
        HOOK(CORE2, DomainRangePushEx, push_in_domain),
        HOOK(CORE2, DomainRangePop, nvtx_pop),
        HOOK(CORE2, DomainRangeStartEx, start_in_domain),
        HOOK(CORE2, DomainRangeEnd, end_in_domain),
        HOOK(CORE2, DomainCreateA, create_domain),
        HOOK(CORE2, DomainCreateW, create_domain_wide),
        HOOK(CORE2, DomainRegisterStringA, register_string),
        HOOK(CORE2, DomainRegisterStringW, register_wide),
    };
    for (size_t i = 0; i < COUNT_OF(hooks); i++) {
        NvtxFunctionTable table = NULL;
        unsigned size = 0;
        if (callbacks->GetModuleFunctionTable(hooks[i].module, &table, &size) &&
            hooks[i].id < size && table[hooks[i].id])
            *table[hooks[i].id] = hooks[i].handler;
    }
    return true;
}

/* NVTX calls this once for each shared object that uses it. */
__attribute__((visibility("default"))) int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get)
{
    const NvtxExportTableCallbacks *callbacks = get(NVTX_ETID_CALLBACKS);
    return callbacks && install_hooks(callbacks);
}

#endif
