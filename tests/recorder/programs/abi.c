/* Compiles only if our declarations agree with NVIDIA's and Khronos's. The test supplies
 * CONSTANTS. Pointer types differ by design, so calls are compared by the test, as text. */
#define CL_USE_DEPRECATED_OPENCL_1_0_APIS
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include "nvtx/abi.h"
#include "opencl/abi.h"

#include <CL/cl_layer.h>
#include <nvtx3/nvToolsExt.h>

#define SAME(name) _Static_assert((long)WW_##name == (long)name, #name);
CONSTANTS

#define SIZE(type, field) sizeof(((type *)0)->field)
#define FIELD(type, field)                                                                         \
    _Static_assert(offsetof(struct ww_##type, field) == offsetof(type, field) &&                   \
                       SIZE(struct ww_##type, field) == SIZE(type, field),                         \
                   #field)

typedef nvtxEventAttributes_t nvtxEventAttributes_v2;
_Static_assert(sizeof(struct ww_nvtxEventAttributes_v2) == sizeof(nvtxEventAttributes_t), "size");
FIELD(nvtxEventAttributes_v2, size);
FIELD(nvtxEventAttributes_v2, payloadType);
FIELD(nvtxEventAttributes_v2, payload.llValue);
FIELD(nvtxEventAttributes_v2, payload.iValue);
FIELD(nvtxEventAttributes_v2, payload.uiValue);
FIELD(nvtxEventAttributes_v2, messageType);
FIELD(nvtxEventAttributes_v2, message.ascii);
FIELD(nvtxEventAttributes_v2, message.unicode);
FIELD(nvtxEventAttributes_v2, message.registered);
FIELD(NvtxExportTableCallbacks, struct_size);
FIELD(NvtxExportTableCallbacks, GetModuleFunctionTable);

_Static_assert(WW_CL_ENTRIES == sizeof(cl_icd_dispatch) / sizeof(void *), "entries");
#define X(place, name, result, parameters)                                                         \
    _Static_assert(offsetof(cl_icd_dispatch, name) == place * sizeof(void *), #name);              \
    result ours_##name parameters;
WW_CL_CALLS(X)

int main(void) {}
