/* opencl nothing|axpy: a launch-bound loop, which waits after every hundred launches. */
#include <CL/cl.h>
#include <stdlib.h>

#define ITEMS 256

void serve(void (*step)(int side, int profiled));

static cl_device_id device;
static cl_context context;
static cl_kernel kernel;
static cl_uint arguments;
static cl_mem x, y;

static void step(int side, int profiled) {
    static cl_command_queue queues[8];
    cl_queue_properties asked[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
    if (!queues[side])
        queues[side] =
            clCreateCommandQueueWithProperties(context, device, profiled ? asked : NULL, NULL);
    size_t items = arguments ? ITEMS : 1;
    for (float a = 0; a < 100; a++) {
        if (arguments) {
            clSetKernelArg(kernel, 0, sizeof a, &a);
            clSetKernelArg(kernel, 1, sizeof x, &x);
            clSetKernelArg(kernel, 2, sizeof y, &y);
        }
        if (clEnqueueNDRangeKernel(queues[side], kernel, 1, NULL, &items, &items, 0, NULL, NULL))
            exit(1);
    }
    clFinish(queues[side]);
}

int main(int count, char **words) {
    const char *source = "kernel void nothing() {}"
                         "kernel void axpy(float a, global float *x, global float *y) {"
                         "    y[get_global_id(0)] += a * x[get_global_id(0)]; }";
    static float zeros[ITEMS];
    cl_platform_id platform;
    if (count != 2)
        return 2;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof zeros, zeros, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    clBuildProgram(program, 1, &device, NULL, NULL, NULL);
    kernel = clCreateKernel(program, words[1], NULL);
    clGetKernelInfo(kernel, CL_KERNEL_NUM_ARGS, sizeof arguments, &arguments, NULL);
    serve(step);
}
