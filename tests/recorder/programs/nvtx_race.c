/* Threads race for NVTX's own function table at their first range, with or without a tool. A
 * suppression would not do for that, because looking one up changes errno. */
#include <nvtx3/nvToolsExt.h>

void AnnotateBenignRaceSized(const char *file, int line, const volatile void *at, size_t size,
                             const char *description);

__attribute__((constructor)) static void allow(void) {
    AnnotateBenignRaceSized(__FILE__, __LINE__, &nvtxGlobals_v3, sizeof nvtxGlobals_v3, "NVTX");
}
