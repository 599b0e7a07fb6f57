#include "record/gpu/handover.h"

#ifdef HAVE_CUPTI
#include <link.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static const struct nvidia *real;
static void (*release_cupti)(void);

static const struct nvidia *released(void)
{
    __atomic_load_n(&release_cupti, __ATOMIC_ACQUIRE)();
    return real;
}

static CUptiResult subscribe(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                             void *context)
{
    return released()->cuptiSubscribe(subscriber, callback, context);
}

static CUptiResult subscribe_v2(CUpti_SubscriberHandle *subscriber, CUpti_CallbackFunc callback,
                                void *context, void *parameters)
{
    return released()->cuptiSubscribe_v2(subscriber, callback, context, parameters);
}

static CUptiResult register_callbacks(CUpti_BuffersCallbackRequestFunc request,
                                      CUpti_BuffersCallbackCompleteFunc complete)
{
    return released()->cuptiActivityRegisterCallbacks(request, complete);
}

/* The segment of that type which holds `address`, or any of the type for 0. */
static const ElfW(Phdr) *
    find_segment(const struct dl_phdr_info *object, uint32_t type, uintptr_t address)
{
    for (const ElfW(Phdr) *segment = object->dlpi_phdr;
         segment < object->dlpi_phdr + object->dlpi_phnum; segment++)
        if (segment->p_type == type &&
            (!address || address - object->dlpi_addr - segment->p_vaddr < segment->p_memsz))
            return segment;
    return NULL;
}

static void *pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): the loader deals in numbers */
}

static void set_slot(const struct dl_phdr_info *object, uintptr_t slot, void *function)
{
    uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
    uintptr_t page = slot - slot % page_size;
    /* The loader seals whole pages of that segment only. */
    bool is_sealed = find_segment(object, PT_GNU_RELRO, slot) &&
                     find_segment(object, PT_GNU_RELRO, page + page_size - 1);
    if (is_sealed && mprotect(pointer_to(page), page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n((void **)pointer_to(slot), function, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(pointer_to(page), page_size, PROT_READ);
}

static void divert(const struct dl_phdr_info *object, const char *name, uintptr_t slot)
{
    const struct {
        const char *name;
        void *theirs;
        void *ours;
    } calls[] = {
        {"cuptiSubscribe", real->cuptiSubscribe, subscribe},
        {"cuptiSubscribe_v2", real->cuptiSubscribe_v2, subscribe_v2},
        {"cuptiActivityRegisterCallbacks", real->cuptiActivityRegisterCallbacks,
         register_callbacks},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        if (!calls[i].theirs || strcmp(name, calls[i].name) != 0)
            continue;
        /* A slot that is not yet bound points into its own object. One bound to another CUPTI
         * stays. */
        uintptr_t target = *(const uintptr_t *)pointer_to(slot);
        if (target == (uintptr_t)calls[i].theirs ||
            (target && find_segment(object, PT_LOAD, target)))
            set_slot(object, slot, calls[i].ours);
    }
}

static void divert_imports(const struct dl_phdr_info *object, const ElfW(Dyn) * entry)
{
    uintptr_t values[DT_JMPREL + 1] = {0};
    for (; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag > 0 && entry->d_tag <= DT_JMPREL)
            values[entry->d_tag] = entry->d_un.d_ptr;
    /* glibc has made these addresses absolute, except in objects that import nothing. */
    if (!values[DT_JMPREL] || !find_segment(object, PT_LOAD, values[DT_JMPREL]))
        return;
    const ElfW(Sym) *symbols = pointer_to(values[DT_SYMTAB]);
    const char *names = pointer_to(values[DT_STRTAB]);
    const ElfW(Rela) *imports = pointer_to(values[DT_JMPREL]);
    for (size_t i = 0; i < values[DT_PLTRELSZ] / sizeof *imports; i++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(imports[i].r_info)];
        if (symbol->st_shndx == SHN_UNDEF && strncmp(names + symbol->st_name, "cupti", 5) == 0)
            divert(object, names + symbol->st_name, object->dlpi_addr + imports[i].r_offset);
    }
}

struct scan {
    unsigned long long loads; /* how many objects the process has ever loaded */
    unsigned long long loads_covered;
};

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    (void)size;
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

static int scan_object(struct dl_phdr_info *object, size_t size, void *context)
{
    const struct scan *scan = context;
    const ElfW(Phdr) *dynamic = find_segment(object, PT_DYNAMIC, 0);
    (void)size;
    if (object->dlpi_adds != scan->loads)
        return 1;
    if (dynamic)
        divert_imports(object, pointer_to(object->dlpi_addr + dynamic->p_vaddr));
    return 0;
}

void watch_for_profilers(const struct nvidia *nvidia, void (*release)(void))
{
    static struct scan scan;
    dl_iterate_phdr(count_loads, &scan.loads);
    if (scan.loads == scan.loads_covered)
        return;
    if (!release_cupti) {
        real = nvidia;
        __atomic_store_n(&release_cupti, release, __ATOMIC_RELEASE);
    }
    /* An object is listed before it is relocated. This waits for a dlopen that is under way. */
    dladdr(&scan, &(Dl_info){0});
    if (!dl_iterate_phdr(scan_object, &scan))
        scan.loads_covered = scan.loads;
}

#endif
