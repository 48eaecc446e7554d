/* Stands in for pyxis: Slurm parses its flags, and the task sees each as PYXIS_<flag>. Nothing is mounted. */
#include <slurm/spank.h>
#include <stdio.h>
#include <string.h>

SPANK_PLUGIN(pyxis, 1)

static const struct {
    char *name;
    int has_value;
} flags[] = {
    {"container-image", 1},         {"container-mounts", 1},     {"container-workdir", 1},
    {"container-name", 1},          {"container-mount-home", 0}, {"no-container-mount-home", 0},
    {"no-container-entrypoint", 0}, {"container-remap-root", 0}, {"container-writable", 0},
};
enum { COUNT = sizeof flags / sizeof *flags };
static char *values[COUNT];

static int remember(int index, const char *value, int remote) {
    values[index] = strdup(value && *value ? value : "1");
    return 0;
}

int slurm_spank_init(spank_t spank, int argc, char **argv) {
    for (int index = 0; index < COUNT; index++) {
        struct spank_option option = {flags[index].name, "VALUE", "", flags[index].has_value, index, remember};
        spank_option_register(spank, &option);
    }
    return 0;
}

int slurm_spank_user_init(spank_t spank, int argc, char **argv) {
    for (int index = 0; index < COUNT; index++) {
        char name[64], *hyphen;
        snprintf(name, sizeof name, "PYXIS_%s", flags[index].name);
        while ((hyphen = strchr(name, '-')))
            *hyphen = '_';
        if (values[index])
            spank_setenv(spank, name, values[index], 1);
    }
    return 0;
}
