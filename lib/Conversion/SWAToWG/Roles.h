//===- Roles.h - Splitting a tile program into roles ------------*- C++ -*-===//
//
// Every role starts as a copy of the whole program. A producer keeps the scalar
// arithmetic and the loads of its ring; the consumers keep the rest. All visit
// the loads in the same order, so no role tells another what comes next.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_SWATOWG_ROLES_H
#define SWA_LIB_CONVERSION_SWATOWG_ROLES_H

#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::swa {

/// A tile that reaches the consumers through a ring.
struct Fill {
  /// The tile: a load, a stack of loads, or either one widened from fp8.
  Value tile;
  SmallVector<LoadOp, 3> loads;
  wg::RingOp ring;
  /// For fp8, the ring that holds the loads until they are widened.
  wg::RingOp narrowRing;
};

/// The rings of a grid, and what goes through them.
struct RingPlan {
  /// Finds the tiles that products read and creates their rings at `b`.
  static FailureOr<RingPlan> create(ImplicitLocOpBuilder &b, GridOp grid);

  SmallVector<wg::RingOp> rings;
  SmallVector<Fill> fills;
  /// The ops whose scalars differ from member to member.
  DenseSet<Operation *> varying;
};

/// Reduces `role`, a copy of `grid`'s program under `copy`, to filling `rings`.
void buildProducer(GridOp grid, const RingPlan &plan,
                   ArrayRef<wg::RingOp> rings, Block *role,
                   const IRMapping &copy);

/// Turns `role`, a copy of `grid`'s program under `copy`, into its consumers.
LogicalResult buildConsumer(GridOp grid, const RingPlan &plan, Block *role,
                            const IRMapping &copy);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_SWATOWG_ROLES_H
