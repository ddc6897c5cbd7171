//===- Walk.h - Looking for ops ---------------------------------*- C++ -*-===//

#ifndef SWA_DIALECT_SWA_UTILS_WALK_H
#define SWA_DIALECT_SWA_UTILS_WALK_H

#include "mlir/IR/Operation.h"

namespace mlir::swa {

/// Whether `root`, an op or a region, is or holds an op that passes `test`.
template <typename Root>
bool containsAny(Root &root, function_ref<bool(Operation *)> test) {
  return root
      .walk([&](Operation *op) {
        return test(op) ? WalkResult::interrupt() : WalkResult::advance();
      })
      .wasInterrupted();
}

/// The same for an op of one of `OpTys`.
template <typename... OpTys, typename Root>
bool contains(Root &root) {
  return containsAny(root, llvm::IsaPred<OpTys...>);
}

} // namespace mlir::swa

#endif // SWA_DIALECT_SWA_UTILS_WALK_H
