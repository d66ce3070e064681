#pragma once

#include "../core/base.h"
#include "abi.h"

#pragma GCC visibility push(hidden)

struct ww_cl_calls {
#define X(place, name, result, parameters) result(*name) parameters;
    WW_CL_CALLS(X)
#undef X
};

/* The layer below ours. */
extern struct ww_cl_calls ww_cl;

/* Each fills in the calls that it wraps. */
void ww_cl_wrap_queues(struct ww_cl_calls *ours);
void ww_cl_wrap_kernels(struct ww_cl_calls *ours);
void ww_cl_wrap_commands(struct ww_cl_calls *ours);

/* Answers a clGet...Info query. */
int32_t ww_cl_answer(const void *answer, size_t length, size_t size, void *value, size_t *size_out);

#pragma GCC visibility pop
