/* What recording costs the application, which the agent holds to the budget. One command in
 * WW_CL_GAUGED is gauged, and stands for the others. */
#pragma once

#include "layer.h"

#pragma GCC visibility push(hidden)

/* A prime, so that few loops keep step with it. */
#define WW_CL_GAUGED 31

extern __thread int ww_cl_until_gauged __attribute__((tls_model("initial-exec")));

void ww_cl_charge_standing(const void *queue);

/* For every command, traced or not. True for one that is gauged. */
static inline bool ww_cl_gauges(const void *queue) {
    if (WW_LIKELY(--ww_cl_until_gauged >= 0))
        return false;
    ww_cl_until_gauged = WW_CL_GAUGED - 1;
    ww_cl_charge_standing(queue);
    return true;
}

/* Around work that is done for a traced command. Zero where it is not timed. */
uint64_t ww_cl_timing_begin(bool gauged);
void ww_cl_timing_end(uint64_t began, uint32_t weight);

void ww_cl_charge_wait(void);

#pragma GCC visibility pop
