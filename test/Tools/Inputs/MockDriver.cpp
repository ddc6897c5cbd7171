//===- MockDriver.cpp - A CUDA driver without a GPU -----------------------===//
//
// Built as `libcuda.so.1`, for tests of what the runtime asks of a driver.
// Device memory is host memory, and a launch is a line of text. MOCK_CUDA in
// the environment picks a fault: "old", "full" or "hang". MOCK_CAPABILITY is
// the compute capability, times ten.
//
//===----------------------------------------------------------------------===//

#include "swa/Runtime/Driver.h"

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <string>
#include <string_view>

using namespace swa::cuda;

static bool hasFault(std::string_view name) {
  const char *fault = std::getenv("MOCK_CUDA");
  return fault && name == fault;
}

static constexpr int kOutOfMemory = 2, kNoContext = 201;
static thread_local Context current = nullptr;
static int needContext() { return current ? 0 : kNoContext; }

#pragma GCC visibility push(default)
// NOLINTBEGIN(readability-identifier-naming): the driver's names.
extern "C" {

int cuGetErrorString(int result, const char **text) {
  *text = result == kOutOfMemory ? "out of memory" : "invalid device context";
  return 0;
}

int cuDriverGetVersion(int *version) {
  *version = hasFault("old") ? 12040 : 13000;
  return 0;
}

int cuDeviceGetName(char *name, int size, int) {
  std::snprintf(name, size, "Mock");
  return 0;
}

int cuDeviceGetAttribute(int *value, int attribute, int) {
  const char *chosen = std::getenv("MOCK_CAPABILITY");
  int capability = chosen ? std::stoi(chosen) : 90;
  *value = attribute == kDeviceMultiprocessors   ? 7
           : attribute == kDeviceCapabilityMajor ? capability / 10
           : attribute == kDeviceCapabilityMinor ? capability % 10
                                                 : 0;
  return 0;
}

int cuDevicePrimaryCtxRetain(Context *context, int) {
  static char primary;
  *context = reinterpret_cast<Context>(&primary);
  return 0;
}

int cuCtxGetCurrent(Context *context) {
  *context = current;
  return 0;
}

int cuCtxSetCurrent(Context context) {
  current = context;
  return 0;
}

int cuMemAlloc_v2(void **data, size_t bytes) {
  if (hasFault("full") && bytes > 1024)
    return kOutOfMemory;
  *data = std::aligned_alloc(256, (bytes + 255) / 256 * 256);
  return needContext();
}

int cuMemFree_v2(void *data) {
  std::free(data);
  return needContext();
}

int cuMemcpyAsync(void *to, const void *from, size_t bytes, Stream) {
  std::memcpy(to, from, bytes);
  return needContext();
}

int cuMemsetD8Async(void *data, unsigned char value, size_t bytes, Stream) {
  std::memset(data, value, bytes);
  return needContext();
}

int cuTensorMapEncodeTiled(void *, int type, uint32_t rank, void *,
                           const uint64_t *sizes, const uint64_t *strides) {
  std::fprintf(stderr, "tensor map: type %d, sizes", type);
  for (uint32_t dim = 0; dim < rank; ++dim)
    std::fprintf(stderr, " %lu", sizes[dim]);
  std::fprintf(stderr, ", strides");
  for (uint32_t dim = 0; dim + 1 < rank; ++dim)
    std::fprintf(stderr, " %lu", strides[dim]);
  std::fprintf(stderr, "\n");
  return needContext();
}

int cuLaunchKernelEx(const LaunchConfig *config) {
  std::fprintf(stderr, "launch: %u blocks\n", config->grid[0]);
  return needContext();
}

int cuStreamQuery(Stream) { return hasFault("hang") ? kErrorNotReady : 0; }

int cuEventElapsedTime(float *milliseconds) {
  *milliseconds = 1;
  return 0;
}

#define SUCCEEDS(symbol)                                                       \
  int symbol() { return 0; }
#define NEEDS_CONTEXT(symbol)                                                  \
  int symbol() { return needContext(); }
SUCCEEDS(cuInit)
SUCCEEDS(cuDeviceGet)
SUCCEEDS(cuPointerGetAttributes)
SUCCEEDS(cuThreadExchangeStreamCaptureMode)
NEEDS_CONTEXT(cuModuleLoadData)
NEEDS_CONTEXT(cuModuleUnload)
NEEDS_CONTEXT(cuModuleGetFunction)
NEEDS_CONTEXT(cuFuncSetAttribute)
NEEDS_CONTEXT(cuStreamCreate)
NEEDS_CONTEXT(cuStreamDestroy_v2)
NEEDS_CONTEXT(cuStreamSynchronize)
NEEDS_CONTEXT(cuStreamBeginCapture_v2)
NEEDS_CONTEXT(cuStreamEndCapture)
NEEDS_CONTEXT(cuGraphInstantiateWithFlags)
NEEDS_CONTEXT(cuGraphLaunch)
NEEDS_CONTEXT(cuGraphDestroy)
NEEDS_CONTEXT(cuGraphExecDestroy)
NEEDS_CONTEXT(cuEventCreate)
NEEDS_CONTEXT(cuEventDestroy_v2)
NEEDS_CONTEXT(cuEventRecord)
}
// NOLINTEND(readability-identifier-naming)
#pragma GCC visibility pop
