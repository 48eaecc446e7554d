/* Preloaded, this makes stat hang on paths that hold "dead-mount", and fail on those with "stale-mount"
 * or "broken-mount". */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <string.h>
#include <unistd.h>

static int fails(const char *path) {
    if (strstr(path, "dead-mount"))
        sleep(600);
    errno = strstr(path, "stale-mount") ? ESTALE : strstr(path, "broken-mount") ? EIO : 0;
    return errno;
}

#define WRAP(name, parameters, ...)                                   \
    int name parameters {                                             \
        int(*real) parameters = dlsym(RTLD_NEXT, #name);              \
        return fails(path) ? -1 : real(__VA_ARGS__);                  \
    }

WRAP(stat, (const char *path, void *buffer), path, buffer)
WRAP(stat64, (const char *path, void *buffer), path, buffer)
/* Programs that were built for an older glibc call these. */
WRAP(__xstat, (int version, const char *path, void *buffer), version, path, buffer)
WRAP(__xstat64, (int version, const char *path, void *buffer), version, path, buffer)
