//===- LaunchPlan.h - How to launch compiled kernels ------------*- C++ -*-===//
//
// A launch plan says how the arguments of a compiled function become the
// parameters of its kernels. It is plain data and needs no LLVM. The GPU
// launcher and the simulator read the same plan.
//
// Grids are persistent: a kernel strides over its work by however many blocks
// it is given, so the plan holds no arithmetic on sizes.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_RUNTIME_LAUNCHPLAN_H
#define SWA_RUNTIME_LAUNCHPLAN_H

#include <cstdint>
#include <string>
#include <vector>

namespace swa {

/// One parameter of a kernel.
struct KernelParameter {
  enum class Kind : uint8_t {
    Integer,   ///< i64: the value of an `index` or integer argument.
    Float,     ///< f32: the value of an `f32` argument.
    Pointer,   ///< The address of an array's first element.
    Size,      ///< i32: an array's size along `dims[0]`.
    Stride,    ///< i64: its stride along `dims[0]`, in elements.
    TensorMap, ///< A tiled `CUtensorMap` of an array, 128 bytes, by value.
  };

  Kind kind;
  /// The argument of the function that the value comes from.
  unsigned argument;
  /// Dimensions of that argument. A tensor map lists all of them, outermost
  /// first; the last has stride 1. A pointer with a dimension is read or
  /// written in chunks of 16 bytes along it, and is checked like a tensor map.
  std::vector<unsigned> dims;
  /// A tensor map's box, in the order of `dims`. Elements outside the array
  /// read as zero.
  std::vector<unsigned> box;
  /// A tensor map's swizzle: 32, 64 or 128, or 0 for none.
  unsigned swizzleBytes = 0;
};

/// One launch of a kernel, on a one-dimensional grid.
struct KernelLaunch {
  /// The kernel's name in the PTX.
  std::string kernel;
  unsigned threads;
  /// Dynamic shared memory. Kernels have no static shared memory.
  unsigned sharedBytes;
  /// The grid has this many blocks for each multiprocessor of the device.
  unsigned blocksPerMultiprocessor;
  std::vector<KernelParameter> parameters;
  /// The kernel may start before the previous one of its stream has ended, and
  /// executes `griddepcontrol.wait` before it touches global memory.
  bool overlapsPrevious = false;
};

/// The launches of a function, in stream order.
using LaunchPlan = std::vector<KernelLaunch>;

} // namespace swa

#endif // SWA_RUNTIME_LAUNCHPLAN_H
