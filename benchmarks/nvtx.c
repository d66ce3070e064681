/* Each line of input is a count of ranges. The answer is the CPU time of one, in nanoseconds. */
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <time.h>

#define NAMES 256

static double cpu_time(void) {
    struct timespec time;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return (double)time.tv_sec * 1e9 + (double)time.tv_nsec;
}

int main(void) {
    static char names[NAMES][32];
    for (int i = 0; i < NAMES; i++)
        snprintf(names[i], sizeof *names, "decode batch=%d seq=%d", 16 + i % 17, 1024 + i);
    for (long count; scanf("%ld", &count) == 1; fflush(stdout)) {
        double start = cpu_time();
        for (long i = 0; i < count; i++) {
            nvtxRangePushA(names[i % NAMES]);
            nvtxRangePop();
        }
        printf("%f\n", (cpu_time() - start) / (double)count);
    }
}
