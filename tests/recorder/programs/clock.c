/* Prints how far the recorder's clock strayed from real readings around it, and how many of its
 * readings were carried on by the counter. With an argument, the counter keeps jumping. */
#include "core/clock.c"
#include "common.h"

int main(int count, char **arguments) {
    (void)arguments;
    struct ww_clock clock = {0};
    int64_t worst = 0, carried = 0;
    ww_clock_choose();
    for (uint64_t i = 0, last = 0; i < 2000000; i++) {
        uint64_t before = ww_now();
#ifdef __x86_64__
        __builtin_ia32_lfence();
#endif
        uint64_t anchor = clock.anchor.time, time = ww_clock_read(&clock), after = ww_now();
        CHECK(time >= last);
        last = time;
        int64_t early = (int64_t)(before - time), late = (int64_t)(time - after);
        worst = early > worst ? early : late > worst ? late : worst;
        carried += clock.span && clock.anchor.time == anchor;
        if (count > 1 && i % 100000 == 0) {
            uint64_t jump = i % 200000 ? 1000000 : -1000000ull;
            clock.anchor.ticks += jump;
            clock.calibrated.ticks += jump;
        }
    }
    printf("%ld %ld\n", worst, carried);
}
