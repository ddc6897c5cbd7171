//===- Roles.h - Splitting a tile program into roles ------------*- C++ -*-===//
//
// Every role starts as a copy of the whole program. A producer keeps the scalar
// arithmetic and either the loads of its ring or the stores; the consumers keep
// the rest. All visit the loads in the same order, so no role tells another
// what comes next.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_SWATOWG_ROLES_H
#define SWA_LIB_CONVERSION_SWATOWG_ROLES_H

#include "swa/Dialect/SWA/Utils/Chip.h"
#include "swa/Dialect/SWA/Utils/Expr.h"
#include "swa/Dialect/SWA/Utils/Walk.h"
#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::swa {

/// A tile that reaches the consumers through a ring.
struct Fill {
  /// The tile: a load, a stack of loads, or either one widened from fp8.
  Value tile;
  /// Each is a `swa.load` or a `swa.load_rows`.
  SmallVector<Operation *, 3> loads;
  wg::RingOp ring;
  /// For fp8, the ring that holds the loads until they are widened.
  wg::RingOp narrowRing;
  bool hasOwnRing;
};

/// A store that leaves through a ring.
struct Drain {
  /// A `swa.store` or a `swa.accumulate`.
  Operation *store;
  wg::RingOp ring;
  /// The loaded tile whose buffer it takes over, if the ring is that tile's.
  /// Where the team shares that tile, each member takes over its own rows.
  Value replaces;
  /// The branch around the store, if only one member makes it.
  scf::IfOp guard;
};

/// A ring through which the members pass each other their parts of a stack.
struct Exchange {
  StackOp stack;
  wg::RingOp ring;
};

/// The rings of a grid, and what goes through them.
struct RingPlan {
  /// Finds the tiles that products read and creates their rings at `b`.
  static FailureOr<RingPlan> create(ImplicitLocOpBuilder &b, GridOp grid,
                                    const Chip &chip);

  /// Whether the grid takes the Hopper lowering.
  bool isHopper = true;
  /// Without producers, the consumers fill the rings themselves.
  bool hasProducers = true;
  int64_t blocks = 1;
  /// Whether a warpgroup widens all fp8, and the steps to prefetch.
  bool hasWidener = false;
  int64_t prefetchedSteps = 0;
  /// The rings that producers fill.
  SmallVector<wg::RingOp> rings;
  SmallVector<Fill> fills;
  SmallVector<Drain> drains;
  SmallVector<Exchange> exchanges;
  /// Whether a point needs all members in one block.
  bool isJoint = false;
  /// The ops whose scalars differ from member to member.
  DenseSet<Operation *> varying;
};

/// The steps of `RingPlan::create` that add its fills, and then its stores.
void planFills(ImplicitLocOpBuilder &b, GridOp grid, RingPlan &plan);
void planDrains(ImplicitLocOpBuilder &b, GridOp grid, RingPlan &plan);

/// The branch around `op` that lets just one member make it, if `op` is a store
/// to a box that is the same for all.
scf::IfOp findGuard(Operation *op, GridOp grid,
                    const DenseSet<Operation *> &varying);

/// A copy of a grid's program, in the loop of one role.
struct RoleCopy {
  GridOp grid;
  const RingPlan &plan;
  Block *block;
  IRMapping copy;
  /// A bit for each member that works on the current point in this block;
  /// null if all always do.
  Value workers;

  Expr isWorking(ImplicitLocOpBuilder &b, Value member) const {
    return equal((Expr(b, workers) >> Expr(b, member)) & 1, 1);
  }
};

/// Copies the body of `grid` into a loop over a fixed share of its points.
RoleCopy copyIntoLoop(ImplicitLocOpBuilder &b, GridOp grid,
                      const RingPlan &plan, Value member);
/// The same with points from the grid's counter, which one role `draws`.
RoleCopy copyIntoDrawingLoop(ImplicitLocOpBuilder &b, GridOp grid,
                             const RingPlan &plan, Value member, bool draws);

/// The rows of a joint ring's `buffer` that `member` writes.
inline Value getOwnRows(ImplicitLocOpBuilder &b, Value buffer, Value member) {
  auto type = cast<wg::BufferType>(buffer.getType());
  return wg::SliceOp::create(b, type.withRows(kWarpgroupRows), buffer, member,
                             kWarpgroupRows);
}

/// The first columns of `buffer`, as many as `tile` has.
inline Value fitColumns(ImplicitLocOpBuilder &b, Value buffer, Value tile) {
  auto held = dyn_cast<wg::BufferType>(tile.getType());
  int64_t columns =
      held ? held.getColumns() : cast<ShapedType>(tile.getType()).getDimSize(1);
  auto type = cast<wg::BufferType>(buffer.getType());
  if (columns == type.getColumns())
    return buffer;
  auto part = wg::BufferType::get(
      type.getTile().clone({type.getRows(), columns}), type.getCapacity());
  return wg::SliceOp::create(b, part, buffer,
                             Expr::constant(b, b.getI32Type(), 0), columns,
                             /*columns=*/true);
}

/// Calls `build` with the copies of `ops`: once, or if `isDealt` in a loop
/// over the members that works out each one's operands.
void forEachMember(ImplicitLocOpBuilder &b, const RoleCopy &role, bool isDealt,
                   ArrayRef<Operation *> ops,
                   function_ref<void(ArrayRef<Operation *>)> build);

/// Reduces `role` to filling `rings`.
void buildProducer(const RoleCopy &role, ArrayRef<wg::RingOp> rings);

/// Reduces `role` to bringing the first tiles of its first point into the L2
/// cache: those outside of loops, and the plan's steps of the first sweep.
void buildPrefetcher(const RoleCopy &role);

/// Has a producer bring the tiles of one column into the L2 cache. Consumers
/// load those themselves, and wait for them at their next fence.
void prefetchColumns(const RoleCopy &role);

/// Has `role` fill every ring, where it would load.
void addOwnCopies(const RoleCopy &role);

/// Reduces `role` to storing what the consumers leave in the rings of `drains`.
void buildStorer(const RoleCopy &role, ArrayRef<Drain> drains);

/// Erases the stores and all tile arithmetic. Loops are left carrying
/// constants.
void dropTiles(Block *block);

/// Has the members that run `role` take turns.
void insertTurns(Block *role, bool overlaps, bool stacks);

/// Adds an empty branch on whether a consumer works on the current point, ahead
/// of that work. `addIdlePath` later moves the rest of the block into it.
scf::IfOp decideWork(const RoleCopy &role);
void addIdlePath(scf::IfOp branch);

/// Turns `role` into the consumers.
LogicalResult buildConsumer(const RoleCopy &role);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_SWATOWG_ROLES_H
