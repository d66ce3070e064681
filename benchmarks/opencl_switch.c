/* A layer above the recorder's, which sends calls either through it or straight to the driver.
 * Two processes differ by a few percent for their whole lives, so one process runs every side. */
#include <CL/cl_layer.h>
#include <stdio.h>
#include <time.h>
#include <valgrind/callgrind.h>

static const cl_icd_dispatch *recorder;
static cl_icd_dispatch ours;
static int recorded;
static long launches;

/* Every OpenCL object starts with its driver's table. */
#define BELOW(object) (recorded ? recorder : *(const cl_icd_dispatch **)object)

static cl_command_queue create(cl_context context, cl_device_id device,
                               const cl_queue_properties *properties, cl_int *error) {
    return BELOW(context)->clCreateCommandQueueWithProperties(context, device, properties, error);
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                     const size_t *offset, const size_t *global, const size_t *local, cl_uint waits,
                     const cl_event *wait_list, cl_event *event) {
    launches++;
    return BELOW(queue)->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local,
                                                waits, wait_list, event);
}

static cl_int finish(cl_command_queue queue) {
    return BELOW(queue)->clFinish(queue);
}

cl_int clGetLayerInfo(cl_layer_info what, size_t size, void *value, size_t *size_out) {
    if (what != CL_LAYER_API_VERSION || size != sizeof(cl_layer_api_version) || size_out)
        return CL_INVALID_VALUE;
    *(cl_layer_api_version *)value = CL_LAYER_API_VERSION_100;
    return CL_SUCCESS;
}

cl_int clInitLayer(cl_uint entries, const cl_icd_dispatch *target, cl_uint *entries_out,
                   const cl_icd_dispatch **dispatch_out) {
    recorder = target;
    ours.clCreateCommandQueueWithProperties = create;
    ours.clEnqueueNDRangeKernel = launch;
    ours.clFinish = finish;
    *entries_out = entries < sizeof ours / sizeof(void *) ? entries : sizeof ours / sizeof(void *);
    *dispatch_out = &ours;
    return CL_SUCCESS;
}

/* pyopencl's loader asks for this one, and passes one more argument. */
__typeof__(clInitLayer) clInitLayerWithProperties __attribute__((alias("clInitLayer")));

static long now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000 + time.tv_nsec;
}

/* A line of input is a side, whether it is recorded, profiled and counted, and how long it runs.
 * The answer is the launches made and the nanoseconds taken. A step makes its side's queue. */
void serve(void (*step)(int side, int profiled)) {
    int side, profiled, counted;
    for (long length; scanf("%d %d %d %d %ld", &side, &recorded, &profiled, &counted, &length) == 5;
         fflush(stdout)) {
        if (counted) {
            CALLGRIND_START_INSTRUMENTATION;
            CALLGRIND_ZERO_STATS;
        }
        long start = now(), taken;
        launches = 0;
        do
            step(side, profiled);
        while ((taken = now() - start) < length);
        if (counted)
            CALLGRIND_DUMP_STATS;
        printf("%ld %ld\n", launches, taken);
    }
}
