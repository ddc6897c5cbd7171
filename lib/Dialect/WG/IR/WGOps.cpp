//===- WGOps.cpp - The ops of the warpgroup dialect -----------------------===//

#include "swa/Dialect/SWA/Utils/Chip.h"
#include "swa/Dialect/WG/IR/WG.h"

#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::wg;

#define GET_OP_CLASSES
#include "swa/Dialect/WG/IR/WGOps.cpp.inc"

/// The limits of a tensor map.
static constexpr int64_t kMaxBoxSide = 256, kMaxBoxRank = 5;
/// A warp has a lane for each 16 of them.
static constexpr uint64_t kMaxCopiedRows = 512;

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

Region *wg::getRole(Operation *op) {
  for (; op->getParentOp(); op = op->getParentOp())
    if (isa<RolesOp>(op->getParentOp()))
      return op->getParentRegion();
  return nullptr;
}

LogicalResult wg::verifyRole(Operation *op, bool producer, bool consumer) {
  Region *role = getRole(op);
  if (role && (isConsumer(role) ? consumer : producer))
    return success();
  return op->emitOpError() << "is not in "
                           << (!consumer   ? "a producer"
                               : !producer ? "the consumers"
                                           : "a role")
                           << " of a 'wg.roles'";
}

LogicalResult LaunchOp::verifySymbolUses(SymbolTableCollection &symbols) {
  if (PlanAttr plan = getPlanAttr()) {
    // The kernel may have become a binary by now.
    if (!symbols.lookupNearestSymbolFrom(*this, getKernel().getRootReference()))
      return emitOpError() << "launches " << getKernel() << ", which is absent";
    return success();
  }
  auto kernel =
      symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(*this, getKernel());
  if (!kernel || !kernel.isKernel())
    return emitOpError() << "launches " << getKernel()
                         << "; expected a 'gpu.func' kernel";
  if (getOperandTypes() != kernel.getArgumentTypes())
    return emitOpError() << "passes (" << getOperandTypes() << "); expected ("
                         << kernel.getArgumentTypes() << ")";
  return success();
}

static bool describes(ParameterAttr parameter, Type type) {
  auto array = dyn_cast<MemRefType>(type);
  switch (parameter.getKind()) {
  case ParameterKind::Integer:
    return type.isIntOrIndex();
  case ParameterKind::Float:
    return type.isF32();
  case ParameterKind::Pointer:
    return array != nullptr;
  case ParameterKind::Size:
  case ParameterKind::Stride:
    return array && parameter.getDim() && *parameter.getDim() < array.getRank();
  case ParameterKind::TensorMap:
    return array && parameter.getBox() && parameter.getSwizzle() &&
           parameter.getBox().size() == array.getRank();
  }
  return false;
}

LogicalResult LaunchOp::verify() {
  if (PlanAttr plan = getPlanAttr())
    for (ParameterAttr parameter : plan.getParameters())
      if (parameter.getOperand() >= getNumOperands() ||
          !describes(parameter, getOperand(parameter.getOperand()).getType()))
        return emitOpError() << "has no operand that fits " << parameter;
  return success();
}

LogicalResult RolesOp::verify() {
  if (size_t most = kMaxProducers + countHelpers() - 1;
      getProducers().size() > most)
    return emitOpError() << "has " << getProducers().size()
                         << " producers; expected at most " << most;
  auto movesData = [](Operation *op) {
    return isa<CopyOp, CopyRowsOp, PrefetchOp, StoreOp, SignalOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  if (getWidener() && (getProducers().empty() ||
                       getProducers().front().walk(movesData).wasInterrupted()))
    return emitOpError()
           << "has 'widener'; expected a first producer that only "
           << "converts";
  if (!isa_and_present<gpu::ReturnOp>((*this)->getNextNode()))
    return emitOpError() << "is not the last op of its kernel";
  return success();
}

//===----------------------------------------------------------------------===//
// Rings
//===----------------------------------------------------------------------===//

SmallVector<Region *, 3> RingOp::getCycle() {
  SmallVector<Region *, 3> fillers, readers;
  for (Operation *user : getRing().getUsers()) {
    auto &roles = isa<AcquireOp>(user) ? fillers : readers;
    Region *role = getRole(user);
    if (role && !llvm::is_contained(roles, role))
      roles.insert(isConsumer(role) ? roles.begin() : roles.end(), role);
  }
  llvm::append_range(fillers, readers);
  return fillers;
}

LogicalResult RingOp::verify() {
  SmallPtrSet<Region *, 2> fillers;
  for (Operation *user : getRing().getUsers()) {
    if (!isa<AcquireOp, ReceiveOp>(user))
      return emitOpError() << "is used by '" << user->getName()
                           << "'; expected 'wg.acquire' or 'wg.receive'";
    if (isa<AcquireOp>(user))
      fillers.insert(getRole(user));
  }
  if (getDealt() && getJoint())
    return emitOpError() << "is dealt and joint; expected one at most";
  SmallVector<Region *, 3> cycle = getCycle();
  if (cycle.empty())
    return success();
  // Without producers, the consumers are both ends of a ring.
  if (cycle.size() == 2 &&
      cast<RolesOp>(cycle[0]->getParentOp()).getProducers().empty())
    return success();
  bool isExchange = getJoint() && cycle.size() == 2 && isConsumer(cycle[0]);
  if (fillers.size() != 1 || cycle.size() < 2 ||
      (llvm::count(cycle, cycle[0]) > 1 && !isExchange))
    return emitOpError() << "needs one role that fills it and another that "
                         << "reads it";
  if (cycle.size() > (isConsumer(cycle[1]) ? 3 : 2))
    return emitOpError() << "has " << cycle.size() - 1 << " readers; expected "
                         << "one, or the consumers and then a producer";
  bool consumersWrite = isConsumer(cycle[0]) || cycle.size() == 3;
  if (consumersWrite && !getDealt() && !getJoint() &&
      cast<RolesOp>(cycle[0]->getParentOp()).getTeam() > 1)
    return emitOpError() << "is written by several warpgroups; expected it to "
                         << "be dealt or joint";
  return success();
}

bool wg::isRegisterHeight(int64_t rows) {
  return rows == swa::kWarpgroupRows || rows == 2 * swa::kWarpgroupRows;
}

bool wg::fitsRow(Type element, int64_t columns) {
  if (element.isF32())
    return columns % 32 == 0;
  return isa<FloatType>(element) &&
         llvm::is_contained({8u, 16u}, element.getIntOrFloatBitWidth()) &&
         columns * element.getIntOrFloatBitWidth() % 256 == 0;
}

bool wg::fitsBuffer(MemRefType array, ArrayRef<int64_t> box) {
  return array.getRank() >= 2 && std::ssize(box) == array.getRank() &&
         box.back() > 0 && fitsRow(array.getElementType(), box.back());
}

bool wg::isCopyable(MemRefType array, ArrayRef<int64_t> box) {
  if (!fitsBuffer(array, box) || array.getRank() > kMaxBoxRank ||
      !array.isLastDimUnitStride())
    return false;
  auto mayBeAligned = [&](int64_t elements) {
    return ShapedType::isDynamic(elements) ||
           (elements >= 0 &&
            elements * array.getElementTypeBitWidth() % 128 == 0);
  };
  auto [strides, offset] = array.getStridesAndOffset();
  return mayBeAligned(offset) &&
         llvm::all_of(ArrayRef(strides).drop_back(), mayBeAligned) &&
         llvm::all_of(box.drop_back(), [](int64_t side) {
           return side > 0 && side <= kMaxBoxSide;
         });
}

static LogicalResult verifyCopyable(Operation *op, MemRefType array,
                                    ArrayRef<int64_t> box) {
  if (isCopyable(array, box))
    return success();
  return op->emitOpError() << "moves a box [" << box << "] of " << array
                           << "; expected floats of rank 2 to " << kMaxBoxRank
                           << ", a last stride of "
                           << "1 and others of a multiple of 16 bytes, rows "
                              "that a buffer can hold and other sides up to "
                           << kMaxBoxSide;
}

/// Checks where a copy starts to fill `buffer`.
static LogicalResult verifyTarget(Operation *op, TypedValue<BufferType> buffer,
                                  uint64_t row) {
  if (auto roles = op->getParentOfType<RolesOp>();
      !roles.getProducers().empty() &&
      failed(verifyRole(op, /*producer=*/true, /*consumer=*/false)))
    return failure();
  if (!buffer.getDefiningOp<AcquireOp>())
    return op->emitOpError() << "expected the result of a 'wg.acquire' to fill";
  int64_t rows = buffer.getType().getRows();
  if (row % 8 != 0 || row >= static_cast<uint64_t>(rows))
    return op->emitOpError() << "starts at row " << row
                             << "; expected a multiple of 8 below " << rows;
  return success();
}

LogicalResult CopyOp::verify() {
  if (failed(verifyTarget(*this, getBuffer(), getRow())))
    return failure();
  BufferType buffer = getBuffer().getType();
  auto row = static_cast<int64_t>(getRow());
  return swa::verifyBox(*this, getArray().getType(), getIndices(), getBox(),
                        buffer.withRows(buffer.getRows() - row).getTile(),
                        getBegin(), getEnd(), getDim());
}

LogicalResult CopyRowsOp::verifyRegions() {
  if (failed(verifyTarget(*this, getBuffer(), getRow())))
    return failure();
  BufferType buffer = getBuffer().getType();
  if (getRows() > buffer.getRows() - getRow())
    return emitOpError() << "copies " << getRows() << " rows to row "
                         << getRow() << "; expected them to fit in " << buffer;
  if (getRows() > kMaxCopiedRows)
    return emitOpError() << "copies " << getRows() << " rows; expected at most "
                         << kMaxCopiedRows;
  return swa::verifyRowLoad(*this, getArray().getType(), buffer.getTile());
}

LogicalResult PrefetchOp::verify() {
  size_t rank = getArray().getType().getRank();
  if (getIndices().size() != rank || getBox().size() != rank)
    return emitOpError() << "has " << getIndices().size() << " indices and "
                         << getBox().size() << " sizes; expected " << rank;
  constexpr int64_t kMostElements = 256;
  int64_t elements = 1;
  for (int64_t size : getBox())
    elements = size < 1 || size > kMostElements
                   ? kMostElements + 1
                   : std::min(elements * size, kMostElements + 1);
  return elements <= kMostElements
             ? success()
             : verifyCopyable(*this, getArray().getType(), getBox());
}

LogicalResult ConvertOp::verify() {
  BufferType source = getSource().getType(), buffer = getBuffer().getType();
  if (!isa<Float8E5M2Type, Float8E4M3FNType>(
          source.getTile().getElementType()) ||
      buffer.getRowBytes() != 2 * source.getRowBytes() ||
      buffer.getColumns() != source.getColumns() ||
      buffer.getRows() < source.getRows())
    return emitOpError() << "widens " << source << " into " << buffer
                         << "; expected fp8 rows that fit in 16-bit ones";
  return success();
}

/// Checks that `part` is some rows of `whole`.
static LogicalResult verifyPart(Operation *op, BufferType part,
                                BufferType whole) {
  if (part.getRows() > whole.getRows() ||
      part != whole.withRows(part.getRows()))
    return op->emitOpError()
           << "result is " << part << "; expected rows of " << whole;
  return success();
}

LogicalResult PublishOp::verify() {
  if (!getBuffer().getDefiningOp<AcquireOp>())
    return emitOpError() << "expected the result of a 'wg.acquire'";
  return success();
}

LogicalResult ReceiveOp::verify() {
  if (!getRing().getDefiningOp<RingOp>())
    return emitOpError() << "expected the result of a 'wg.ring'";
  return verifyPart(*this, getType(), getRing().getType().getBuffer());
}

LogicalResult SliceOp::verify() {
  BufferType source = getSource().getType();
  if (getColumns()) {
    if (getType().getCapacity() != source.getCapacity() ||
        getType().getTile().getElementType() !=
            source.getTile().getElementType())
      return emitOpError() << "result is " << getType()
                           << "; expected columns of " << source;
    return swa::verifyColumns(*this, getType().getTile(), source.getTile(),
                              getStep());
  }
  if (getStep() % 8 != 0)
    return emitOpError() << "'step' is " << getStep()
                         << "; expected a multiple of 8";
  return verifyPart(*this, getType(), source);
}

//===----------------------------------------------------------------------===//
// Consumers
//===----------------------------------------------------------------------===//

LogicalResult MmaOp::verify() {
  auto buffer = dyn_cast<BufferType>(getLhs().getType());
  if (getTransposedLhs() && !buffer)
    return emitOpError() << "transposes 'lhs'; expected it in a buffer";
  ShapedType lhs = buffer
                       ? swa::transposeIf(getTransposedLhs(), buffer.getTile())
                       : cast<ShapedType>(getLhs().getType());
  ShapedType rhs = getRhs().getType().getTile(), sum = getType().getTile();
  if (lhs.getElementType() != rhs.getElementType() ||
      lhs.getElementTypeBitWidth() < 16 || sum.getRank() != 2 ||
      !sum.getElementType().isF32())
    return emitOpError() << "multiplies " << lhs << " by " << rhs << " into "
                         << sum
                         << "; expected 16- or 32-bit factors of one type and "
                         << "an f32 tile";
  if (failed(swa::verifyProduct(*this, lhs, rhs, getTransposed(), sum)))
    return failure();
  if (!isRegisterHeight(lhs.getDimSize(0)) || lhs.getDimSize(1) == 0 ||
      lhs.getDimSize(1) % 16 != 0 || sum.getDimSize(1) > swa::kMaxSumColumns)
    return emitOpError() << "multiplies " << lhs << " into " << sum
                         << "; expected " << swa::kWarpgroupRows << " or "
                         << 2 * swa::kWarpgroupRows << " rows, a "
                         << "multiple of 16 terms and at most "
                         << swa::kMaxSumColumns << " columns";
  if (!getFuture().hasOneUse() || !isa<AwaitOp>(*getFuture().user_begin()))
    return emitOpError() << "is not awaited exactly once";
  return success();
}

LogicalResult AwaitOp::verify() {
  auto mma = getFuture().getDefiningOp<MmaOp>();
  if (!mma || mma->getBlock() != (*this)->getBlock())
    return emitOpError() << "expected a 'wg.mma' of the same block";
  return success();
}

LogicalResult StoreOp::verify() {
  if (getAdd() && (getDim() || !getArray().getType().getElementType().isF32()))
    return emitOpError() << "adds; expected an array of f32, and no bounds";
  if (failed(verifyCopyable(*this, getArray().getType(), getBox())))
    return failure();
  return swa::verifyBox(*this, getArray().getType(), getIndices(), getBox(),
                        getBuffer().getType().getTile(), getBegin(), getEnd(),
                        getDim());
}

//===----------------------------------------------------------------------===//
// Counters
//===----------------------------------------------------------------------===//

LogicalResult SignalOp::verify() {
  return swa::verifyCounter(*this, getCounters().getType(), getIndices());
}

LogicalResult WaitForOp::verify() {
  return swa::verifyCounter(*this, getCounters().getType(), getIndices());
}
