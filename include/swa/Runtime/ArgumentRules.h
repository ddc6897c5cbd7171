//===- ArgumentRules.h - What compiled code may be called with --*- C++ -*-===//
//
// The checkable part of a function's signature. It needs no LLVM, so an
// artifact carries it to wherever it is launched.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_RUNTIME_ARGUMENTRULES_H
#define SWA_RUNTIME_ARGUMENTRULES_H

#include "swa/Runtime/Argument.h"
#include "swa/Runtime/Status.h"

#include <limits>
#include <span>
#include <vector>

namespace swa {

bool isEmpty(const SwaArgument &array);

struct ArgumentRules {
  static constexpr int64_t kDynamic = std::numeric_limits<int64_t>::min();

  struct Dimension {
    /// Either may be `kDynamic`.
    int64_t size, stride;
    /// What it counts, such as "q_len", and by how much its size exceeds that.
    std::string name;
    int64_t excess = 0;
    bool mayBeEmpty = true;
  };

  struct Argument {
    std::string name;
    /// The range of an integer, or of what each dimension of an array counts.
    int64_t least, most;
    bool isInteger, isArray;
    /// The rest describes an array.
    std::string elementName;
    int64_t elementBytes;
    std::vector<Dimension> dims;
    bool isContiguous, isOutput;
  };

  /// Two dimensions that count the same thing.
  struct Equality {
    unsigned argument, dim, sourceArgument, sourceDim;
  };

  /// Says which value does not fit, what it was and what is allowed.
  Status check(std::span<const SwaArgument> values) const;

  std::vector<Argument> arguments;
  std::vector<Equality> equalities;
};

} // namespace swa

#endif // SWA_RUNTIME_ARGUMENTRULES_H
