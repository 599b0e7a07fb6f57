#include "record/imports.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "record/job.h"

#ifdef __x86_64__
#define IS_IMPORT(type) ((type) == R_X86_64_JUMP_SLOT || (type) == R_X86_64_GLOB_DAT)
#else
#define IS_IMPORT(type) ((type) == R_AARCH64_JUMP_SLOT || (type) == R_AARCH64_GLOB_DAT)
#endif

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

void imports_lock(void)
{
    pthread_mutex_lock(&lock);
}

void imports_unlock(void)
{
    pthread_mutex_unlock(&lock);
}

struct scan {
    const struct diversion *diversions;
    size_t count;
    uint64_t loads; /* how many objects the process had ever loaded when the scan began */
    bool has_passed_us;
};

/* Returns the segment of that type which holds `address`, or any of that type for address 0. */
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
    /* The loader makes that segment read-only, except for a last page that it only partly fills. */
    bool is_sealed = find_segment(object, PT_GNU_RELRO, slot) &&
                     find_segment(object, PT_GNU_RELRO, page + page_size - 1);
    if (is_sealed && mprotect(pointer_to(page), page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n((void **)pointer_to(slot), function, __ATOMIC_RELEASE);
    if (is_sealed)
        mprotect(pointer_to(page), page_size, PROT_READ);
}

static void divert_slot(const struct scan *scan, const struct dl_phdr_info *object,
                        const char *name, uintptr_t slot)
{
    for (const struct diversion *call = scan->diversions; call < scan->diversions + scan->count;
         call++) {
        if (!call->theirs || *name != *call->name || strcmp(name, call->name) != 0)
            continue;
        /* A slot that is not yet bound points into its own object. */
        uintptr_t target = *(const uintptr_t *)pointer_to(slot);
        if (target == (uintptr_t)call->theirs || (target && find_segment(object, PT_LOAD, target)))
            set_slot(object, slot, call->ours);
    }
}

static void divert_table(const struct scan *scan, const struct dl_phdr_info *object,
                         const uintptr_t *dynamic, uintptr_t table, size_t size)
{
    /* glibc has made these addresses absolute, except in objects that import nothing. */
    if (!table || !find_segment(object, PT_LOAD, table))
        return;
    const ElfW(Sym) *symbols = pointer_to(dynamic[DT_SYMTAB]);
    const char *names = pointer_to(dynamic[DT_STRTAB]);
    const ElfW(Rela) *entries = pointer_to(table);
    for (const ElfW(Rela) *entry = entries; entry < entries + size / sizeof *entry; entry++) {
        const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(entry->r_info)];
        /* If an import has a value, our own calls go through this very slot, and would loop. */
        if (IS_IMPORT(ELF64_R_TYPE(entry->r_info)) && symbol->st_shndx == SHN_UNDEF &&
            !symbol->st_value)
            divert_slot(scan, object, names + symbol->st_name, object->dlpi_addr + entry->r_offset);
    }
}

static int scan_object(struct dl_phdr_info *object, size_t size, void *context)
{
    struct scan *scan = context;
    const ElfW(Phdr) *segment = find_segment(object, PT_DYNAMIC, 0);
    uintptr_t dynamic[DT_JMPREL + 1] = {0};
    (void)size;
    if (object->dlpi_adds != scan->loads)
        return 1;
    bool is_us = find_segment(object, PT_LOAD, (uintptr_t)&lock);
    scan->has_passed_us |= is_us;
    /* A later copy of this library diverts our calls. If we diverted its too, they would loop. */
    if (!segment || is_us ||
        (scan->has_passed_us && strstr(object->dlpi_name, RECORD_LIBRARY_STEM)))
        return 0;
    for (const ElfW(Dyn) *entry = pointer_to(object->dlpi_addr + segment->p_vaddr);
         entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag > 0 && entry->d_tag <= DT_JMPREL)
            dynamic[entry->d_tag] = entry->d_un.d_ptr;
    divert_table(scan, object, dynamic, dynamic[DT_JMPREL], dynamic[DT_PLTRELSZ]);
    /* Code that was built with -fno-plt, such as conda's Python, calls through this table. */
    divert_table(scan, object, dynamic, dynamic[DT_RELA], dynamic[DT_RELASZ]);
    return 0;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *scan)
{
    (void)size;
    ((struct scan *)scan)->loads = object->dlpi_adds;
    return 1;
}

void divert_imports(const struct diversion *diversions, size_t count, uint64_t *loads_covered)
{
    struct scan scan = {diversions, .count = count};
    imports_lock();
    dl_iterate_phdr(count_loads, &scan);
    bool is_covered = scan.loads == *loads_covered;
    imports_unlock();
    if (is_covered)
        return;
    /* An object is listed before it is relocated. This waits for a dlopen that is under way. */
    dladdr(&lock, &(Dl_info){0});
    imports_lock();
    if (!dl_iterate_phdr(scan_object, &scan))
        *loads_covered = scan.loads;
    imports_unlock();
}
