#include "base/programs.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

const char *make_absolute(struct arena *arena, const char *path)
{
    if (!path || path[0] == '/')
        return path;
    char *here = getcwd(NULL, 0);
    const char *joined = here ? arena_printf(arena, "%s/%s", here, path) : NULL;
    free(here);
    return joined;
}

static bool is_program(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *find_program(struct arena *arena, const char *name)
{
    const char *folders = getenv("PATH");
    if (strchr(name, '/'))
        return is_program(name) ? make_absolute(arena, name) : NULL;
    struct slice folder;
    for (struct slice rest = slice_of(folders ? folders : "/bin:/usr/bin");
         slice_split(&rest, ':', &folder);) {
        const char *path = arena_printf(arena, "%.*s/%s", SLICE_ARGS(folder), name);
        if (folder.length && is_program(path))
            return make_absolute(arena, path);
    }
    return NULL;
}

const char *beside_own_program(struct arena *arena, const char *name)
{
    char *program = realpath("/proc/self/exe", NULL);
    const char *path =
        program ? arena_printf(arena, "%.*s%s", SLICE_ARGS(folder_of(program)), name) : NULL;
    free(program);
    return path;
}
