#include "record/gpu/libraries.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>

#include "base/slice.h"

static void *loaded_driver(void)
{
    return dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
}

bool is_cuda_running(void)
{
    void *driver = loaded_driver();
    int (*count_devices)(int *) = NULL;
    if (driver)
        FIND_FUNCTION(driver, count_devices, "cuDeviceGetCount");
    return count_devices && count_devices(&(int){0}) == 0;
}

#ifdef HAVE_CUPTI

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

/* A process can hold only one CUPTI, so it should be that of its runtime, and never one newer than
 * its driver. */
static void *open_cupti(int newest)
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
    void *library = NULL;
    for (int release = newest; !library && release >= OLDEST_CUDA; release--)
        for (size_t i = runtime.path[0] ? 0 : 2; !library && i < COUNT_OF(places); i++)
            library = open_in(places[i][0], places[i][1], release);
    return library;
}

bool load_nvidia(struct nvidia *nvidia)
{
#define FIND(name) &&FIND_FUNCTION(library, nvidia->name, #name)
    int version = 0;
    void *library = loaded_driver();
    if (!(library DRIVER_FUNCTIONS(FIND)) || nvidia->cuDriverGetVersion(&version) != CUDA_SUCCESS)
        return false;
    library = open_cupti(version / 1000);
    if (!(library CUPTI_FUNCTIONS(FIND)))
        return false;
    FIND_FUNCTION(library, nvidia->cuptiSubscribe_v2, "cuptiSubscribe_v2");
    FIND_FUNCTION(library, nvidia->cuptiActivityEnableRuntimeApi, "cuptiActivityEnableRuntimeApi");
    FIND_FUNCTION(library, nvidia->cuptiActivityEnableDriverApi, "cuptiActivityEnableDriverApi");
    return true;
}

#endif
