/* A stand-in for NVIDIA's driver, so that kernels go through NVRTC on a machine with no GPU.
 *
 * It shows two cards: device 0 has the limits of an H100 (sm_90), and device 1 those of an A100
 * (sm_80). Memory and copies are the host's. Launches do nothing, so no result means anything. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { SUCCESS = 0, INVALID_VALUE = 1, OUT_OF_MEMORY = 2 };

static const size_t MEMORY_BYTES = (size_t)80 << 30;
static char handle;

/* CUdevice_attribute, and its value on each device. */
static const struct { int name, value[2]; } ATTRIBUTES[] = {
    {1, {1024, 1024}},           /* threads in a block, then along x, y and z */
    {2, {1024, 1024}},
    {3, {1024, 1024}},
    {4, {64, 64}},
    {5, {INT32_MAX, INT32_MAX}}, /* blocks along x, y and z */
    {6, {65535, 65535}},
    {7, {65535, 65535}},
    {8, {49152, 49152}},         /* shared memory of a block */
    {12, {65536, 65536}},        /* registers of a block */
    {16, {132, 108}},            /* multiprocessors */
    {18, {0, 0}},                /* integrated */
    {31, {1, 1}},                /* concurrent kernels */
    {38, {50 << 20, 40 << 20}},  /* L2 cache */
    {39, {2048, 2048}},          /* threads of a multiprocessor */
    {75, {9, 8}},                /* compute capability, major and minor */
    {76, {0, 0}},
    {89, {1, 1}},                /* concurrent managed access */
    {97, {232448, 166912}},      /* shared memory of a block, on request */
    {115, {0, 0}},               /* memory pools */
};

int cuDeviceGetAttribute(int *value, int name, int device) {
    for (size_t i = 0; i < sizeof ATTRIBUTES / sizeof *ATTRIBUTES; i++)
        if (ATTRIBUTES[i].name == name) return *value = ATTRIBUTES[i].value[device], SUCCESS;
    return INVALID_VALUE;
}

int cuDriverGetVersion(int *version) { return *version = 13000, SUCCESS; }
int cuDeviceGetCount(int *count) { return *count = 2, SUCCESS; }
int cuDeviceGet(int *device, int ordinal) { return *device = ordinal, SUCCESS; }
int cuDeviceGetName(char *name, int room, int device) {
    return strncpy(name, device ? "Mock sm_80" : "Mock sm_90", room), SUCCESS;
}
int cuDeviceTotalMem_v2(size_t *bytes) { return *bytes = MEMORY_BYTES, SUCCESS; }
int cuMemGetInfo_v2(size_t *unused, size_t *total) { return *unused = *total = MEMORY_BYTES, SUCCESS; }
int cuGetErrorName(int status, const char **text) { return *text = "MOCK_ERROR", SUCCESS; }
int cuGetErrorString(int status, const char **text) { return *text = "refused", SUCCESS; }
int cuEventElapsedTime(float *milliseconds) { return *milliseconds = 1000, SUCCESS; }

int cuMemAlloc_v2(void **memory, size_t bytes) { return (*memory = calloc(bytes, 1)) ? SUCCESS : OUT_OF_MEMORY; }
int cuMemAllocManaged(void **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemHostAlloc(void **memory, size_t bytes) { return cuMemAlloc_v2(memory, bytes); }
int cuMemHostGetDevicePointer_v2(void **device, void *host) { return *device = host, SUCCESS; }
int cuMemFree_v2(void *memory) { return free(memory), SUCCESS; }
int cuMemFreeHost(void *memory) { return free(memory), SUCCESS; }
int cuMemcpyAsync(void *to, const void *from, size_t bytes) { return memcpy(to, from, bytes), SUCCESS; }
int cuMemsetD8Async(void *to, unsigned char byte, size_t bytes) { return memset(to, byte, bytes), SUCCESS; }

#define MAKES_HANDLE(name) int name(void **made) { return *made = &handle, SUCCESS; }
MAKES_HANDLE(cuCtxGetCurrent)
MAKES_HANDLE(cuDevicePrimaryCtxRetain)
MAKES_HANDLE(cuEventCreate)
MAKES_HANDLE(cuModuleGetFunction)
MAKES_HANDLE(cuModuleLoadData)
MAKES_HANDLE(cuStreamCreate)

#define RETURNS(status, name) int name(void) { return status; }
RETURNS(INVALID_VALUE, cuDeviceGetUuid_v2)
RETURNS(INVALID_VALUE, cuMemcpy2DAsync_v2)
RETURNS(SUCCESS, cuCtxSetCurrent)
RETURNS(SUCCESS, cuDevicePrimaryCtxRelease_v2)
RETURNS(SUCCESS, cuEventDestroy_v2)
RETURNS(SUCCESS, cuEventQuery)
RETURNS(SUCCESS, cuEventRecord)
RETURNS(SUCCESS, cuEventSynchronize)
RETURNS(SUCCESS, cuFuncSetAttribute)
RETURNS(SUCCESS, cuInit)
RETURNS(SUCCESS, cuLaunchKernel)
RETURNS(SUCCESS, cuLaunchCooperativeKernel)
RETURNS(SUCCESS, cuModuleUnload)
RETURNS(SUCCESS, cuCtxEnablePeerAccess)
RETURNS(SUCCESS, cuStreamDestroy_v2)
RETURNS(SUCCESS, cuStreamQuery)
RETURNS(SUCCESS, cuStreamSynchronize)
RETURNS(SUCCESS, cuStreamWaitEvent)
RETURNS(SUCCESS, cuTensorMapEncodeTiled)
