/*
 * This file chooses which CUPTI to load. Libraries that are loaded later bind to the same copy, so
 * it should be the one that the program itself would load, and never one newer than the driver.
 */
#include "record/gpu/libraries.h"

#ifdef HAVE_CUPTI
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <link.h>
#include <stdlib.h>
#include <sys/auxv.h>

#include "base/slice.h"

#define OLDEST_CUDA 11

struct search {
    const char *stem;
    char path[PATH_MAX];
};

static int find_loaded(struct dl_phdr_info *object, size_t size, void *context)
{
    struct search *search = context;
    const char *slash = strrchr(object->dlpi_name, '/');
    (void)size;
    return slash && starts_with(slash + 1, search->stem) &&
           snprintf(search->path, sizeof search->path, "%s", object->dlpi_name);
}

static void *open_in(const char *root, const char *folder, int release)
{
    char path[2 * PATH_MAX];
    void *library = NULL;
    /* In CUDA 11 the name has a minor number too. */
    for (int minor = release == 11 ? 8 : 0; !library && minor >= 0; minor--) {
        snprintf(path, sizeof path, release == 11 ? "%s%slibcupti.so.%d.%d" : "%s%slibcupti.so.%d",
                 root, folder, release, minor);
        library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    }
    return library;
}

static int list_folder_of_module(struct dl_phdr_info *object, size_t size, void *list)
{
    const char *end = strstr(object->dlpi_name, "-packages/");
    (void)size;
    if (end)
        fprintf(list, "%.*s-packages:", (int)(end - object->dlpi_name), object->dlpi_name);
    return 0;
}

/* Guesses sys.path, separated by colons. Asking Python would need its lock, and could deadlock. */
static void list_package_folders(FILE *list, const char *version)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the path as a number */
    const char *const programs[] = {program_invocation_name, (const char *)getauxval(AT_EXECFN)};
    int digits = (int)strlen("3.") + (int)strspn(version + strlen("3."), "0123456789");
    fprintf(list, "%s:", variable("PYTHONPATH") ? variable("PYTHONPATH") : "");
    for (size_t i = 0; i < COUNT_OF(programs); i++)
        if (programs[i] && strrchr(programs[i], '/'))
            fprintf(list, "%.*s/../lib/python%.*s/site-packages:",
                    (int)(strrchr(programs[i], '/') - programs[i]), programs[i], digits, version);
    dl_iterate_phdr(list_folder_of_module, list);
    if (variable("HOME"))
        fprintf(list, "%s/.local/lib/python%.*s/site-packages:", variable("HOME"), digits, version);
    fprintf(list, "/usr/local/lib/python%.*s/dist-packages", digits, version);
}

static void *open_in_packages(const char *packages, int newest)
{
    void *library = NULL;
    for (int release = newest; !library && release >= OLDEST_CUDA; release--) {
        char of_release[32];
        snprintf(of_release, sizeof of_release, "/nvidia/cu%d/lib/", release);
        /* The last is where conda puts it. */
        const char *const folders[] = {of_release, "/nvidia/cuda_cupti/lib/", "/torch/lib/",
                                       "/../../"};
        for (size_t i = 0; !library && i < COUNT_OF(folders); i++)
            library = open_in(packages, folders[i], release);
    }
    return library;
}

/* A Python program may start CUDA first, and import PyTorch with its own CUPTI later. */
static void *open_from_python_environment(int newest)
{
    const char *(*get_version)(void);
    char *folders = NULL;
    size_t size;
    FILE *list = FIND_FUNCTION(RTLD_DEFAULT, get_version, "Py_GetVersion")
                     ? open_memstream(&folders, &size)
                     : NULL;
    if (!list)
        return NULL;
    list_package_folders(list, get_version());
    void *library = NULL;
    const char *tried = "";
    for (char *rest = fclose(list) == 0 ? folders : NULL; rest && !library;) {
        const char *folder = strsep(&rest, ":");
        library = *folder && !same_string(folder, tried) ? open_in_packages(folder, newest) : NULL;
        tried = folder;
    }
    free(folders);
    return library;
}

void *open_cupti(int newest)
{
    struct search cupti = {"libcupti.so", ""};
    struct search runtime = {"libcudart.so", ""};
    if (dl_iterate_phdr(find_loaded, &cupti))
        return dlopen(cupti.path, RTLD_LAZY | RTLD_NOLOAD);
    if (variable("GPUTALLY_CUPTI"))
        return dlopen(variable("GPUTALLY_CUPTI"), RTLD_LAZY | RTLD_LOCAL);
    if (dl_iterate_phdr(find_loaded, &runtime)) {
        int64_t release = number_after(runtime.path, "libcudart.so.");
        newest = release >= OLDEST_CUDA && release < newest ? (int)release : newest;
        *strrchr(runtime.path, '/') = '\0';
    }
    const char *toolkit = variable("CUDA_HOME") ? variable("CUDA_HOME") : "/usr/local/cuda";
    const char *const places[][2] = {{runtime.path, "/"},
                                     {runtime.path, "/../../cuda_cupti/lib/"},
                                     {"", ""},
                                     {toolkit, "/lib64/"},
                                     {toolkit, "/extras/CUPTI/lib64/"}};
    void *library = open_from_python_environment(newest);
    for (int release = newest; !library && release >= OLDEST_CUDA; release--)
        for (size_t i = runtime.path[0] ? 0 : 2; !library && i < COUNT_OF(places); i++)
            library = open_in(places[i][0], places[i][1], release);
    return library;
}

#endif
