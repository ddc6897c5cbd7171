//===- Driver.h - The CUDA driver, opened at run time -----------*- C++ -*-===//
//
// The part of the CUDA driver API that the project calls. It is declared here
// and found with `dlopen`, so building needs no CUDA toolkit and everything
// but a launch works on a machine without a driver.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_RUNTIME_DRIVER_H
#define SWA_RUNTIME_DRIVER_H

#include "swa/Runtime/Status.h"

#include <cstddef>
#include <cstdint>

namespace swa::cuda {

using Context = struct CUctx_st *;
using Event = struct CUevent_st *;
using Function = struct CUfunc_st *;
using Graph = struct CUgraph_st *;
using GraphExec = struct CUgraphExec_st *;
using Module = struct CUmod_st *;
using Stream = struct CUstream_st *;

/// Values of the driver's enumerations.
inline constexpr int kErrorNotReady = 600;
inline constexpr int kDeviceMultiprocessors = 16;
inline constexpr int kDeviceL2Bytes = 38;
inline constexpr int kDeviceCapabilityMajor = 75;
inline constexpr int kDeviceCapabilityMinor = 76;
inline constexpr int kFunctionMaxDynamicSharedBytes = 8;
inline constexpr int kLaunchProgrammaticSerialization = 6;
inline constexpr int kCaptureRelaxed = 2;
inline constexpr int kPointerMemoryType = 2;
inline constexpr unsigned kMemoryDevice = 2;
inline constexpr unsigned kStreamNonBlocking = 1;

struct LaunchAttribute {
  int id;
  alignas(8) int value[16];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned sharedBytes;
  Stream stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

/// A function of the driver. Calling it turns its result into a `Status`.
template <typename... Args>
struct Entry {
  const char *symbol;
  int (*function)(Args...) = nullptr;

  Status operator()(Args... args) const;
};

// F(member, symbol, parameter types)
#define SWA_CUDA_FUNCTIONS(F)                                                  \
  F(getErrorString, cuGetErrorString, int, const char **)                      \
  F(init, cuInit, unsigned)                                                    \
  F(getVersion, cuDriverGetVersion, int *)                                     \
  F(getDevice, cuDeviceGet, int *, int)                                        \
  F(getDeviceName, cuDeviceGetName, char *, int, int)                          \
  F(getDeviceAttribute, cuDeviceGetAttribute, int *, int, int)                 \
  F(retainContext, cuDevicePrimaryCtxRetain, Context *, int)                   \
  F(getContext, cuCtxGetCurrent, Context *)                                    \
  F(setContext, cuCtxSetCurrent, Context)                                      \
  F(loadModule, cuModuleLoadData, Module *, const void *)                      \
  F(unloadModule, cuModuleUnload, Module)                                      \
  F(getFunction, cuModuleGetFunction, Function *, Module, const char *)        \
  F(setFunctionAttribute, cuFuncSetAttribute, Function, int, int)              \
  F(encodeTensorMap, cuTensorMapEncodeTiled, void *, int, uint32_t, void *,    \
    const uint64_t *, const uint64_t *, const uint32_t *, const uint32_t *,    \
    int, int, int, int)                                                        \
  F(launch, cuLaunchKernelEx, const LaunchConfig *, Function, void **,         \
    void **)                                                                   \
  F(allocate, cuMemAlloc_v2, void **, size_t)                                  \
  F(free, cuMemFree_v2, void *)                                                \
  F(getPointerAttributes, cuPointerGetAttributes, unsigned, int *, void **,    \
    const void *)                                                              \
  F(copy, cuMemcpyAsync, void *, const void *, size_t, Stream)                 \
  F(fill, cuMemsetD8Async, void *, unsigned char, size_t, Stream)              \
  F(createStream, cuStreamCreate, Stream *, unsigned)                          \
  F(destroyStream, cuStreamDestroy_v2, Stream)                                 \
  F(queryStream, cuStreamQuery, Stream)                                        \
  F(synchronize, cuStreamSynchronize, Stream)                                  \
  F(exchangeCaptureMode, cuThreadExchangeStreamCaptureMode, int *)             \
  F(beginCapture, cuStreamBeginCapture_v2, Stream, int)                        \
  F(endCapture, cuStreamEndCapture, Stream, Graph *)                           \
  F(instantiateGraph, cuGraphInstantiateWithFlags, GraphExec *, Graph,         \
    unsigned long long)                                                        \
  F(launchGraph, cuGraphLaunch, GraphExec, Stream)                             \
  F(destroyGraph, cuGraphDestroy, Graph)                                       \
  F(destroyGraphExec, cuGraphExecDestroy, GraphExec)                           \
  F(createEvent, cuEventCreate, Event *, unsigned)                             \
  F(destroyEvent, cuEventDestroy_v2, Event)                                    \
  F(recordEvent, cuEventRecord, Event, Stream)                                 \
  F(getElapsedTime, cuEventElapsedTime, float *, Event, Event)

struct Driver {
#define SWA_DECLARE(member, symbol, ...) Entry<__VA_ARGS__> member{#symbol};
  SWA_CUDA_FUNCTIONS(SWA_DECLARE)
#undef SWA_DECLARE
};

/// Opens and initializes the driver, once for the process.
Status openDriver();

/// The driver, after `openDriver` has succeeded.
const Driver &driver();

/// Describes the `result`, which is not success, of a call to `symbol`.
Status makeError(const char *symbol, int result);

template <typename... Args>
Status Entry<Args...>::operator()(Args... args) const {
  int result = function(args...);
  return result == 0 ? Status() : makeError(symbol, result);
}

} // namespace swa::cuda

#endif // SWA_RUNTIME_DRIVER_H
