/* Kernels' names, which are asked of the driver once. */
#pragma once

#include "layer.h"

#pragma GCC visibility push(hidden)

/* For a kernel that the driver has accepted. */
uint32_t ww_cl_kernel_name(void *kernel);

#pragma GCC visibility pop
