/* Stands in for pyxis 0.24, and really starts the task inside the squashfs image. It needs no root.
 *
 * In plugstack.conf its first argument is the test cluster's folder. `rootfs` there is an empty folder to mount
 * on, and `dev` has the devices that a GPU node would have. A second argument, `old`, plays a release before
 * 0.15, which has no --container-env.
 */
#define _GNU_SOURCE
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <slurm/spank.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

SPANK_PLUGIN(pyxis, 1)

enum { IMAGE, MOUNTS, WORKDIR, NAME, HOME, NO_HOME, NO_ENTRYPOINT, REMAP_ROOT, WRITABLE, ENV, COUNT };
static const struct {
    char *name, *value;
} flags[COUNT] = {
    [IMAGE] = {"container-image", "PATH"},
    [MOUNTS] = {"container-mounts", "SRC:DST[:FLAGS][,SRC:DST...]"},
    [WORKDIR] = {"container-workdir", "PATH"},
    [NAME] = {"container-name", "NAME"},
    [HOME] = {"container-mount-home"},
    [NO_HOME] = {"no-container-mount-home"},
    [NO_ENTRYPOINT] = {"no-container-entrypoint"},
    [REMAP_ROOT] = {"container-remap-root"},
    [WRITABLE] = {"container-writable"},
    [ENV] = {"container-env", "NAME[,NAME...]"},
};
static char *given[COUNT], *cluster, *root;

/* Nothing is freed: the process is about to become the task. */
static char *text(const char *format, ...) {
    char *result;
    va_list values;
    va_start(values, format);
    if (vasprintf(&result, format, values) < 0)
        abort();
    va_end(values);
    return result;
}

static void check(int failed, const char *what, const char *subject) {
    if (failed) {
        slurm_error("pyxis: %s %s: %s", what, subject, strerror(errno));
        slurm_error("pyxis: couldn't start container");
        _exit(1);
    }
}

static void write_file(const char *path, const char *content) {
    FILE *file = fopen(path, "w");
    check(!file || fputs(content, file) < 0 || fclose(file), "cannot write", path);
}

static void enter_namespaces(void) {
    int user = getuid(), group = getgid();
    prctl(PR_SET_DUMPABLE, 1); /* Otherwise /proc/self stays root's after Slurm has changed the user. */
    check(unshare(CLONE_NEWUSER | CLONE_NEWNS), "cannot make", "namespaces");
    write_file("/proc/self/setgroups", "deny");
    write_file("/proc/self/uid_map", text("%d %d 1", given[REMAP_ROOT] ? 0 : user, user));
    write_file("/proc/self/gid_map", text("%d %d 1", given[REMAP_ROOT] ? 0 : group, group));
}

/* Into a tmpfs of this namespace, which goes when the task does. */
static void unpack(const char *image) {
    int status;
    check(access(image, R_OK), "cannot read the image", image);
    check(mount("tmpfs", root, "tmpfs", 0, NULL), "cannot mount", root);
    pid_t child = fork();
    if (!child) {
        execlp("unsquashfs", "unsquashfs", "-quiet", "-no-progress", "-processors", "1", "-force", "-dest", root,
               image, NULL);
        _exit(127);
    }
    check(waitpid(child, &status, 0) < 0 || status, "cannot unpack", image);
}

/* A named container outlives its job, and a later job of that name gets it, whatever image it asks for. */
static const char *image_to_run(void) {
    if (!given[NAME])
        return given[IMAGE];
    char *kept = text("%s/pyxis_%s", cluster, given[NAME]);
    check(access(kept, F_OK) && link(given[IMAGE], kept), "cannot keep the container", kept);
    return kept;
}

static void make_read_only(const char *path) {
    struct statvfs now;
    statvfs(path, &now);
    int locked = now.f_flag & (ST_NOSUID | ST_NODEV | ST_NOEXEC);
    check(mount(NULL, path, NULL, MS_REMOUNT | MS_BIND | MS_RDONLY | locked, NULL), "cannot remount", path);
}

/* The target is created, as a folder or a file like its source. */
static void bind(const char *source, const char *target) {
    struct stat found;
    check(stat(source, &found), "cannot mount", source);
    char *path = text("%s%s%s", root, target, S_ISDIR(found.st_mode) ? "/" : "");
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/'));)
        mkdir(strndup(path, slash - path), 0755);
    if (access(path, F_OK))
        write_file(path, "");
    check(mount(source, path, NULL, MS_BIND | MS_REC, NULL), "cannot mount", source);
}

static void bind_listed(char *list) {
    for (char *entry; (entry = strsep(&list, ","));) {
        char *source = strsep(&entry, ":"), *target = entry ? strsep(&entry, ":") : source;
        errno = EINVAL;
        check(!*source || !strchr("/.", *source) || *target != '/', "invalid mount", source);
        bind(strncmp(source, "/dev/", 5) ? source : text("%s%s", cluster, source), target);
        if (entry && strstr(text("+%s+", entry), "+ro+"))
            make_read_only(text("%s%s", root, target));
    }
}

/* The image's variables replace the job's, except for those that --container-env names. */
static void take_environment(spank_t spank) {
    char line[PATH_MAX], *kept = text(",%s,", given[ENV] ? given[ENV] : "");
    FILE *file = fopen("/etc/environment", "re");
    while (file && fgets(line, sizeof line, file)) {
        char *value = strtok(line, "\n"), *name = strsep(&value, "=");
        if (value)
            spank_setenv(spank, name, value, !strstr(kept, text(",%s,", name)));
    }
}

static int remember(int flag, const char *value, int remote) {
    int adds = given[flag] && (flag == MOUNTS || flag == ENV) && strcmp(given[flag], value);
    given[flag] = adds ? text("%s,%s", given[flag], value) : strdup(value ? value : "");
    return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv) {
    for (int flag = 0; flag < COUNT; flag++) {
        struct spank_option option = {flags[flag].name, flags[flag].value, "[pyxis]", !!flags[flag].value, flag,
                                      remember};
        if (flag != ENV || argc < 2)
            spank_option_register(spank, &option);
    }
    return 0;
}

int slurm_spank_task_init(spank_t spank, int argc, char **argv) {
    char home[PATH_MAX];
    if (!given[IMAGE])
        return 0;
    cluster = argv[0];
    root = text("%s/rootfs", cluster);
    enter_namespaces();
    unpack(image_to_run());
    bind("/proc", "/proc");
    bind("/dev/null", "/dev/null");
    bind("/dev/urandom", "/dev/urandom");
    check(symlink("/proc/self/fd", text("%s/dev/fd", root)), "cannot link", "/dev/fd");
    check(mount("tmpfs", text("%s/tmp", root), "tmpfs", 0, NULL), "cannot mount", "/tmp");
    if (given[HOME] && !spank_getenv(spank, "HOME", home, sizeof home))
        bind(home, given[REMAP_ROOT] ? "/root" : home);
    bind_listed(given[MOUNTS]);
    if (!given[WRITABLE])
        make_read_only(root);
    check(chroot(root), "cannot enter", root);
    check(chdir(given[WORKDIR] ? given[WORKDIR] : "/"), "couldn't chdir to", given[WORKDIR]);
    take_environment(spank);
    return 0;
}
