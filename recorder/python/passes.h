/* A pass is a phase in which a module's call is no forward pass of its own. */
#pragma once

#include "abi.h"

#pragma GCC visibility push(hidden)

/* Inside a pass, or on one of autograd's threads, which repeat passes for checkpointing. */
bool ww_is_busy(void);

/* For a thread that is not busy. */
void ww_pass_enter(void);
void ww_pass_leave(void);

extern const struct ww_method ww_torch_methods[];

#pragma GCC visibility pop
