//===- Arguments.h - The values that swa-run passes -------------*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_ARGUMENTS_H
#define SWA_LIB_TOOLS_ARGUMENTS_H

#include "HostArray.h"

#include "swa/Execution/Signature.h"

#include "llvm/ADT/MapVector.h"

#include <map>

namespace mlir::swa {

/// The value of one argument.
struct HostArgument {
  std::optional<HostArray> array;
  /// The value of a scalar.
  SwaArgument scalar{};
  /// The byte that an output is filled with before each run.
  std::optional<uint8_t> fill;
  /// The array is copied back from the device after each run.
  bool isReadBack = false;

  /// The argument, if the array's storage were at `data`.
  SwaArgument get(void *data) const {
    return array ? array->getArgument(data) : scalar;
  }
};

/// The arguments as they lie in this process.
SmallVector<SwaArgument, 0> getHostViews(ArrayRef<HostArgument> arguments);

/// The number of the parameter called `name`, which `flag` mentions.
llvm::Expected<unsigned> findParameter(const Signature &signature,
                                       StringRef name, StringRef flag);

/// How arrays with dynamic strides lie in memory.
enum class MemoryOrder : uint8_t { AsIndexed, BSHD, BHSD };

struct ArgumentOptions {
  /// Each is `NAME=VALUE`: a size, numbers, or the path of a `.npy` file.
  ArrayRef<std::string> sizes, values, files;
  MemoryOrder order;
  uint64_t seed;
  /// The standard deviation of queries and keys.
  double gain;
};

struct Arguments {
  std::vector<HostArgument> values;
  /// The dynamic sizes, by name, in the order of the signature.
  llvm::MapVector<StringRef, int64_t> sizes;
};

/// Makes arguments that fit `signature`, the signature of `func`. What
/// `options` leaves open is random, or is chosen to exercise the whole mask.
llvm::Expected<Arguments> makeArguments(func::FuncOp func,
                                        const Signature &signature,
                                        const ArgumentOptions &options);

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_ARGUMENTS_H
