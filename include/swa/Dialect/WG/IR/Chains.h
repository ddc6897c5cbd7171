//===- Chains.h - Products that add to one another --------------*- C++ -*-===//

#ifndef SWA_DIALECT_WG_IR_CHAINS_H
#define SWA_DIALECT_WG_IR_CHAINS_H

#include "swa/Dialect/WG/IR/WG.h"

namespace mlir::wg {

/// If the result of `await` is only the addend of another product of its block,
/// the await of that one. The tensor cores pass such sums on by themselves.
inline AwaitOp findNextInChain(AwaitOp await) {
  auto next =
      await->hasOneUse() ? dyn_cast<MmaOp>(*await->user_begin()) : nullptr;
  if (!next || next->getBlock() != await->getBlock())
    return nullptr;
  return cast<AwaitOp>(*next->user_begin());
}

} // namespace mlir::wg

#endif // SWA_DIALECT_WG_IR_CHAINS_H
