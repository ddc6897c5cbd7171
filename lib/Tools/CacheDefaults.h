//===- CacheDefaults.h - Made-up positions, pages and trees -----*- C++ -*-===//

#ifndef SWA_LIB_TOOLS_CACHEDEFAULTS_H
#define SWA_LIB_TOOLS_CACHEDEFAULTS_H

#include "swa/Dialect/SWA/IR/SWA.h"

namespace mlir::swa {

/// What swa-run passes to an op with a cache, where the options leave it open.
/// The rows are the last keys of each sequence, and with a tree they are a
/// binary one. Pages are scattered, and a ring has wrapped twice.
class CacheDefaults {
public:
  /// `getCount` gives the size of that name, choosing it if need be.
  CacheDefaults(Operation *func, std::function<int64_t(StringRef)> getCount);

  std::optional<int64_t> getSize(StringRef name) const;
  std::optional<double> getEntry(StringRef name, int64_t index) const;

  /// How many keys of one sequence the cache holds.
  int64_t getCapacity() const;

private:
  int64_t getCommitted(int64_t sequence) const;

  std::function<int64_t(StringRef)> getCount;
  mutable DecodeOp decode;
  bool isPaged = false, isAppend = false;
};

} // namespace mlir::swa

#endif // SWA_LIB_TOOLS_CACHEDEFAULTS_H
