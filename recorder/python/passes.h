/* A pass is a phase in which a module's call is no forward pass of its own. */
#pragma once

#include "abi.h"

#pragma GCC visibility push(hidden)

/* Inside a pass, or on one of autograd's threads, which repeat passes for checkpointing. */
bool ww_is_busy(void);

/* For a thread that is not busy. The range is zero for a pass that is not recorded. */
void ww_pass_enter(uint64_t range);

/* Returns the range, which is still open. */
uint64_t ww_pass_leave(void);

/* Unscoped, so that these phases and the application's own nest in each other. */
uint64_t ww_phase_from_text(const char *text);

extern const struct ww_method ww_torch_methods[];

#pragma GCC visibility pop
