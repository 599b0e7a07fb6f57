#include "record/gpu/libraries.h"

#include <dlfcn.h>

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

bool load_nvidia(struct nvidia *nvidia)
{
#define FIND(name) &&FIND_FUNCTION(library, nvidia->name, #name)
#define FIND_NEWER(name) FIND_FUNCTION(library, nvidia->name, #name);
    int version = 0;
    void *library = loaded_driver();
    if (!(library DRIVER_FUNCTIONS(FIND)) || nvidia->cuDriverGetVersion(&version) != CUDA_SUCCESS)
        return false;
    library = open_cupti(version / 1000);
    if (!(library CUPTI_FUNCTIONS(FIND)))
        return false;
    NEWER_CUPTI_FUNCTIONS(FIND_NEWER)
    return true;
}

const char *name_of_call(const struct nvidia *nvidia, bool is_driver, CUpti_CallbackId id)
{
    const char *name = NULL;
    CUptiResult result = nvidia->cuptiGetCallbackName(
        is_driver ? CUPTI_CB_DOMAIN_DRIVER_API : CUPTI_CB_DOMAIN_RUNTIME_API, id, &name);
    return result == CUPTI_SUCCESS ? name : NULL;
}

#endif
