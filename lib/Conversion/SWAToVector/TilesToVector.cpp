//===- TilesToVector.cpp - Turn tiles into buffers and vector loops -------===//

#include "TileEmitter.h"
#include "swa/CPU/Passes.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/X86Vector/X86VectorDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::swa {
#define GEN_PASS_DEF_CONVERTTILESTOVECTORPASS
#include "swa/CPU/Passes.h.inc"
} // namespace mlir::swa

using namespace mlir;
using namespace mlir::swa;

static bool isTile(Value value) { return isa<TensorType>(value.getType()); }

//===----------------------------------------------------------------------===//
// What can be lowered
//===----------------------------------------------------------------------===//

static LogicalResult checkTileType(Operation *op, Type type) {
  constexpr int64_t kMaxSide = 4096;
  auto tile = dyn_cast<RankedTensorType>(type);
  if (!tile || tile.getRank() != 2 ||
      llvm::any_of(tile.getShape(),
                   [](int64_t size) { return size < 1 || size > kMaxSide; }))
    return op->emitOpError() << "makes " << type << "; expected a 2-D tile "
                             << "with static sizes from 1 to " << kMaxSide;
  Type element = tile.getElementType();
  if (!element.isIntOrFloat() ||
      !llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                          element.getIntOrFloatBitWidth()))
    return op->emitOpError() << "makes a tile of " << element << "; expected "
                             << "integers or floats of 1, 8, 16, 32 or 64 bits";
  return success();
}

static LogicalResult checkOp(Operation *op, int64_t lanes) {
  bool hasTiles = llvm::any_of(op->getOperands(), isTile) ||
                  llvm::any_of(op->getResults(), isTile);
  for (Region &region : op->getRegions())
    for (Block &block : region)
      hasTiles |= llvm::any_of(block.getArguments(), isTile);
  if (!hasTiles && !isa_and_present<SWADialect>(op->getDialect()))
    return success();

  bool isElementwise = op->hasTrait<OpTrait::Elementwise>() &&
                       op->hasTrait<OpTrait::Vectorizable>() &&
                       op->getNumResults() == 1;
  if (!isElementwise &&
      !isa<arith::ConstantOp, scf::ForOp, scf::IfOp, scf::WhileOp,
           scf::ConditionOp, scf::YieldOp, AnyOp, BroadcastOp, ColumnIndexOp,
           ConcatOp, ConcurrencyOp, DotOp, GatherOp, GridOp, LoadOp, LoadRowsOp,
           MaskOp, ReduceOp, RowIndexOp, SliceOp, StoreOp, TabulateOp, YieldOp>(
          op))
    return op->emitOpError()
           << "cannot be lowered for the CPU; expected tiles only in 'swa' "
              "tile "
           << "ops, elementwise ops, 'scf.for', 'scf.if' and 'scf.while'";
  for (Value result : op->getResults())
    if (isTile(result) && failed(checkTileType(op, result.getType())))
      return failure();

  if (auto constant = dyn_cast<arith::ConstantOp>(op);
      constant && !isa<SplatElementsAttr>(constant.getValue()))
    return op->emitOpError() << "is a tile of several values; expected a splat";
  if (auto dot = dyn_cast<DotOp>(op)) {
    ShapedType lhs =
        transposeIf(dot.getTransposedLhs(), dot.getLhs().getType());
    bool hasPairs = lhs.getElementType().isBF16() && lanes == 16 &&
                    lhs.getDimSize(1) % 2 == 0;
    if (!lhs.getElementType().isF32() && !hasPairs)
      return op->emitOpError() << "multiplies " << lhs << "; expected what "
                               << "'swa-widen-dots' leaves";
  }
  return success();
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

namespace {
/// Visits ops in program order. Where control flow passes a tile on, it passes
/// a buffer instead, which is allocated before the op and filled by the sender.
class Lowering {
public:
  Lowering(func::FuncOp func, int64_t lanes, int64_t registers)
      : b(func.getLoc(), func.getContext()), emitter(b, lanes, registers) {}

  void lowerRegion(Region &region);

private:
  void lowerFor(scf::ForOp loop);
  void lowerIf(scf::IfOp branch);
  void lowerWhile(scf::WhileOp loop);

  /// Fills `buffer` with the tile of `operand`, which becomes `buffer`.
  void send(OpOperand &operand, Order order, Value buffer);
  /// Turns `value`, a block argument or a result, from a tile into a buffer.
  void receive(Value value, Order order, Type buffer);

  ImplicitLocOpBuilder b;
  TileEmitter emitter;
};
} // namespace

void Lowering::send(OpOperand &operand, Order order, Value buffer) {
  b.setInsertionPoint(operand.getOwner());
  emitter.write(operand.get(), order, buffer);
  // A cast takes over the use, so that the tile's uses still count the same.
  UnrealizedConversionCastOp::create(b, operand.get().getType(), operand.get());
  operand.set(buffer);
}

void Lowering::receive(Value value, Order order, Type buffer) {
  b.setInsertionPointAfterValue(value);
  auto cast = UnrealizedConversionCastOp::create(b, value.getType(), value);
  value.replaceAllUsesExcept(cast.getResult(0), cast);
  value.setType(buffer);
  emitter.bind(cast.getResult(0), order, value);
}

/// An iteration reads each carried tile from one buffer, writes its next value
/// to a spare, and swaps the two. Nothing is overwritten while it may be read.
void Lowering::lowerFor(scf::ForOp loop) {
  SmallVector<std::pair<unsigned, Order>> carried;
  SmallVector<Value> spares;
  for (auto [number, init] : llvm::enumerate(loop.getInitArgsMutable())) {
    if (!isTile(init.get()))
      continue;
    Type tile = init.get().getType();
    Order order = emitter.getOrder(init.get());
    carried.emplace_back(number, order);
    b.setInsertionPoint(loop);
    send(init, order, emitter.allocate(tile, order));
    spares.push_back(emitter.allocate(tile, order));
    receive(loop.getRegionIterArg(number), order, init.get().getType());
    receive(loop.getResult(number), order, init.get().getType());
  }
  lowerRegion(loop.getRegion());
  if (carried.empty())
    return;

  auto yield = cast<scf::YieldOp>(loop.getBody()->getTerminator());
  for (auto [tile, spare] : llvm::zip_equal(carried, spares)) {
    auto [number, order] = tile;
    send(yield->getOpOperand(number), order,
         loop.getBody()->addArgument(spare.getType(), loop.getLoc()));
    yield.getResultsMutable().append(loop.getRegionIterArg(number));
  }
  // An op cannot gain results, so a longer loop takes over the body.
  b.setInsertionPoint(loop);
  auto longer = scf::ForOp::create(
      b, loop.getLowerBound(), loop.getUpperBound(), loop.getStep(),
      llvm::to_vector(llvm::concat<Value>(loop.getInitArgs(), spares)),
      /*bodyBuilder=*/nullptr, loop.getUnsignedCmp());
  longer.getRegion().takeBody(loop.getRegion());
  loop->replaceAllUsesWith(longer.getResults().drop_back(spares.size()));
  for (auto [number, order] : carried)
    for (Operation *cast : longer.getResult(number).getUsers())
      emitter.bind(cast->getResult(0), order, longer.getResult(number));
  loop.erase();
}

void Lowering::lowerIf(scf::IfOp branch) {
  for (Region &region : branch->getRegions())
    lowerRegion(region);
  for (OpResult result : llvm::make_filter_range(branch.getResults(), isTile)) {
    unsigned number = result.getResultNumber();
    Order order = emitter.getOrder(branch.thenYield().getOperand(number));
    b.setInsertionPoint(branch);
    Value buffer = emitter.allocate(result.getType(), order);
    for (scf::YieldOp yield : {branch.thenYield(), branch.elseYield()})
      send(yield->getOpOperand(number), order, buffer);
    receive(result, order, buffer.getType());
  }
}

/// Each region fills the buffers that the other reads, so none needs a spare.
void Lowering::lowerWhile(scf::WhileOp loop) {
  SmallVector<std::pair<unsigned, Order>> carried;
  for (OpOperand &init : loop.getInitsMutable()) {
    if (!isTile(init.get()))
      continue;
    Order order = emitter.getOrder(init.get());
    carried.emplace_back(init.getOperandNumber(), order);
    b.setInsertionPoint(loop);
    send(init, order, emitter.allocate(init.get().getType(), order));
    receive(loop.getBeforeArguments()[init.getOperandNumber()], order,
            init.get().getType());
  }

  lowerRegion(loop.getBefore());
  for (auto [sent, argument, result] :
       llvm::zip_equal(loop.getConditionOp().getArgsMutable(),
                       loop.getAfterArguments(), loop.getResults())) {
    if (!isTile(result))
      continue;
    Order order = emitter.getOrder(sent.get());
    b.setInsertionPoint(loop);
    send(sent, order, emitter.allocate(result.getType(), order));
    receive(argument, order, sent.get().getType());
    receive(result, order, sent.get().getType());
  }

  lowerRegion(loop.getAfter());
  for (auto [number, order] : carried)
    send(loop.getYieldOp()->getOpOperand(number), order,
         loop.getInits()[number]);
}

void Lowering::lowerRegion(Region &region) {
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(region.getOps()))) {
    b.setLoc(op->getLoc());
    b.setInsertionPoint(op);
    llvm::TypeSwitch<Operation *>(op)
        .Case([&](scf::ForOp loop) { lowerFor(loop); })
        .Case([&](scf::IfOp branch) { lowerIf(branch); })
        .Case([&](scf::WhileOp loop) { lowerWhile(loop); })
        .Case([&](StoreOp store) { emitter.emitStore(store); })
        .Case([&](AnyOp any) { any.replaceAllUsesWith(emitter.emitAny(any)); })
        .Default([&](Operation *) {
          for (Region &nested : op->getRegions())
            lowerRegion(nested);
        });
  }
}

//===----------------------------------------------------------------------===//
// The pass
//===----------------------------------------------------------------------===//

namespace {
struct ConvertTilesToVector
    : swa::impl::ConvertTilesToVectorPassBase<ConvertTilesToVector> {
  using Base::Base;

  void runOnOperation() override {
    func::FuncOp func = getOperation();
    if (!llvm::is_contained({4U, 8U, 16U}, lanes) ||
        !llvm::is_contained({16U, 32U}, registers)) {
      emitError(func.getLoc())
          << "'lanes' is " << lanes.getValue() << " and 'registers' is "
          << registers.getValue() << "; expected 4, 8 or 16, and 16 or 32";
      return signalPassFailure();
    }
    if (func.walk<WalkOrder::PreOrder>(
                [&](Operation *op) -> WalkResult { return checkOp(op, lanes); })
            .wasInterrupted())
      return signalPassFailure();

    Lowering(func, lanes, registers).lowerRegion(func.getBody());

    // Threads draw points as they come free, so several each are even enough.
    func.walk([](ConcurrencyOp op) {
      constexpr int64_t kPoints = 256;
      ImplicitLocOpBuilder b(op.getLoc(), op);
      op.replaceAllUsesWith(Expr::constant(b, op.getType(), kPoints).get());
      op.erase();
    });
    // Only the launch of a kernel checks the alignment that a tile program
    // counts on.
    func.walk([](memref::LoadOp load) { load.removeAlignmentAttr(); });
    func.walk([](Operation *op) {
      if (!isa<AnyOp, StoreOp>(op) && llvm::none_of(op->getResults(), isTile))
        return;
      op->dropAllUses();
      op->erase();
    });
  }
};
} // namespace
