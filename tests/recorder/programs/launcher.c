/* Stands for PROGRAM, and runs it with the recorder REPLACEMENT wherever a hook names ORIGINAL.
 * It is linked statically, so that no recorder is loaded into it. */
#include "common.h"

static void replace_in(const char *variable) {
    char *value = getenv(variable), *at = value ? strstr(value, ORIGINAL) : NULL, *replaced;
    if (at && asprintf(&replaced, "%.*s%s%s", (int)(at - value), value, REPLACEMENT,
                       at + strlen(ORIGINAL)) > 0)
        setenv(variable, replaced, 1);
}

int main(int count __attribute__((unused)), char **arguments) {
    const char *hooks[] = {"LD_PRELOAD", "NVTX_INJECTION64_PATH", "CUDA_INJECTION64_PATH",
                           "OPENCL_LAYERS", "KOKKOS_TOOLS_LIBS"};
    for (size_t i = 0; i < LENGTH(hooks); i++)
        replace_in(hooks[i]);
    char *preload = getenv("LD_PRELOAD") ? getenv("LD_PRELOAD") : "", *setting;
#ifdef EMULATOR
    /* The preload is for the guest alone. */
    CHECK(asprintf(&setting, "LD_PRELOAD=%s", preload) > 0);
    unsetenv("LD_PRELOAD");
    char *command[count + 8];
    memcpy(command, (char *[]){EMULATOR, "-L", ROOT, "-E", setting, PROGRAM}, 6 * sizeof(char *));
    memcpy(command + 6, arguments + 1, count * sizeof(char *));
    execvp(EMULATOR, command);
#else
    CHECK(asprintf(&setting, "LD_PRELOAD=%s:%s", RUNTIME, preload) > 0);
    putenv(setting);
    if (strstr(arguments[0], "/launcher"))
        arguments[0] = PROGRAM;
    execv(PROGRAM, arguments);
#endif
    CHECK(!"started");
}
