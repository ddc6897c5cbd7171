//===- Kernel.cpp - What the ops of one kernel share ----------------------===//

#include "Kernel.h"

#include "swa/Dialect/SWA/Utils/Walk.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

using namespace mlir;
using namespace mlir::swa;
using wg::ParameterKind;

static constexpr int64_t kAllLanes = -1;

Kernel::Kernel(ImplicitLocOpBuilder &b, LLVM::LLVMFuncOp func,
               wg::RolesOp roles, LLVM::GlobalOp sharedMemory, bool isAmpere)
    : func(func), ampere(isAmpere),
      team(static_cast<int64_t>(roles.getTeam())) {
  // Idle warps would hold registers that the next kernel needs to start early.
  bool isAlone =
      team == 1 && llvm::all_of(roles.getProducers(), [](Region &role) {
        return role.front().empty();
      });
  threads =
      (isAlone || roles.getProducers().empty() ? team
                                               : team + roles.countHelpers()) *
      kWarpgroupThreads;
  roleWarps = 4 * team + std::ssize(roles.getProducers()) +
              (roles.getWidener() ? 3 : 0);
  Type i32 = b.getI32Type();
  thread = NVVM::ThreadIdXOp::create(b, i32);
  // The shuffle shows ptxas that the warp's number is the same in all lanes,
  // so that what follows from it stays in uniform registers.
  warp = shuffle(b, NVVM::ShflKind::idx, getThread(b) / kWarpThreads, 0);
  sharedBase = LLVM::PtrToIntOp::create(
      b, i32, LLVM::AddressOfOp::create(b, sharedMemory));
  allocateAll(b, roles);
}

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

void Kernel::findMember(ImplicitLocOpBuilder &b) {
  member = shuffle(b, NVVM::ShflKind::idx, getThread(b) / kWarpgroupThreads, 0);
}

Expr Kernel::getLane(ImplicitLocOpBuilder &b) const {
  return getThread(b) % kWarpThreads;
}

Expr Kernel::getWarpRow(ImplicitLocOpBuilder &b) const {
  return getThread(b) / kWarpThreads % 4 * 16;
}

Expr Kernel::getRow(ImplicitLocOpBuilder &b) const {
  return getWarpRow(b) + getLane(b) / 4;
}

Expr Kernel::keepHere(ImplicitLocOpBuilder &b, Expr number) const {
  return ampere ? shuffle(b, NVVM::ShflKind::idx, number, getLane(b)) : number;
}

Expr Kernel::getColumn(ImplicitLocOpBuilder &b) const {
  return getThread(b) % 4 * 2;
}

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

Value Kernel::getParameter(ParameterKind kind, Value argument, Type type,
                           std::optional<unsigned> dim, DenseI64ArrayAttr box,
                           std::optional<unsigned> swizzle) {
  auto parameter = wg::ParameterAttr::get(
      func.getContext(), kind, cast<BlockArgument>(argument).getArgNumber(),
      dim, box, swizzle);
  Value &value = parameterValues[parameter];
  if (!value) {
    value = func.front().addArgument(type, argument.getLoc());
    parameters.push_back(parameter);
    if (kind == ParameterKind::TensorMap)
      tensorMaps.push_back(value);
  }
  return value;
}

Value Kernel::getScalar(Value argument) {
  if (argument.getType().isF32())
    return getParameter(ParameterKind::Float, argument, argument.getType());
  return getParameter(ParameterKind::Integer, argument,
                      IntegerType::get(func.getContext(), 64));
}

Value Kernel::getPointer(Value array) {
  return getParameter(
      ParameterKind::Pointer, array,
      LLVM::LLVMPointerType::get(
          func.getContext(),
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Global)));
}

void Kernel::requireAlignment(Value array) {
  getParameter(ParameterKind::Pointer, array, getPointer(array).getType(),
               cast<MemRefType>(array.getType()).getRank() - 1);
}

Expr Kernel::getSize(ImplicitLocOpBuilder &b, Value array, unsigned dim) {
  auto type = cast<MemRefType>(array.getType());
  if (!type.isDynamicDim(dim))
    return getI32(b, type.getDimSize(dim));
  return {b, getParameter(ParameterKind::Size, array, b.getI32Type(), dim)};
}

Expr Kernel::getStride(ImplicitLocOpBuilder &b, Value array, unsigned dim) {
  int64_t stride =
      cast<MemRefType>(array.getType()).getStridesAndOffset().first[dim];
  if (ShapedType::isStatic(stride))
    return Expr::constant(b, b.getI64Type(), stride);
  return {b, getParameter(ParameterKind::Stride, array, b.getI64Type(), dim)};
}

Value Kernel::getTensorMap(Value array, ArrayRef<int64_t> box) {
  int64_t elementBytes =
      cast<MemRefType>(array.getType()).getElementTypeBitWidth() / 8;
  int64_t panelBytes = getPanelBytes(box.back(), elementBytes);
  SmallVector<int64_t> panel(box);
  panel.back() = panelBytes / elementBytes;
  return getParameter(
      ParameterKind::TensorMap, array,
      LLVM::LLVMPointerType::get(func.getContext()), std::nullopt,
      DenseI64ArrayAttr::get(func.getContext(), panel), panelBytes);
}

//===----------------------------------------------------------------------===//
// Shared memory
//===----------------------------------------------------------------------===//

int64_t Kernel::allocate(int64_t bytes, int64_t alignment) {
  auto offset = static_cast<int64_t>(llvm::alignTo(sharedBytes, alignment));
  sharedBytes = offset + bytes;
  return offset;
}

static bool isOnlyCopiedTo(wg::AcquireOp buffer) {
  return llvm::all_of(buffer->getUsers(), [](Operation *user) {
    auto copy = dyn_cast<wg::CopyOp>(user);
    return copy ? wg::isCopyable(copy.getArray().getType(), copy.getBox())
                : isa<wg::PublishOp>(user);
  });
}

void Kernel::allocateAll(ImplicitLocOpBuilder &b, wg::RolesOp roles) {
  // The widest swizzle repeats after eight rows of 128 bytes.
  constexpr int64_t kBufferAlignment = 1024;
  auto createVariable = [&]() -> Value {
    Value variable =
        LLVM::AllocaOp::create(b, LLVM::LLVMPointerType::get(b.getContext()),
                               b.getI32Type(), getI32(b, 1));
    LLVM::StoreOp::create(b, getI32(b, 0), variable);
    return variable;
  };
  bool fillsAhead = roles.getProducers().empty();
  auto ringOps = roles->getBlock()->getOps<wg::RingOp>();
  for (wg::RingOp op : ringOps) {
    Ring &ring = rings[op];
    ring.buffers =
        static_cast<int64_t>(op.getStages()) * (op.getDealt() ? team : 1);
    ring.bufferBytes = BufferLayout(op.getType().getBuffer()).getBytes();
    ring.data = allocate(ring.buffers * ring.bufferBytes, kBufferAlignment);
    SmallVector<Region *, 3> cycle = op.getCycle();
    for (Region *role : cycle)
      ring.warps.push_back(roles.isWidener(role)   ? 4
                           : !wg::isConsumer(role) ? 1
                           : op.getDealt()         ? 4
                                                   : 4 * team);
    for (Operation *user : op->getUsers()) {
      if (auto acquire = dyn_cast<wg::AcquireOp>(user))
        ring.isStoredTo |= !isOnlyCopiedTo(acquire);
      Region *role = wg::getRole(user);
      int64_t step = op.getDealt() && wg::isConsumer(role) ? team : 1;
      // Consumers that exchange tiles move on only when they read.
      seats[user] = isa<wg::AcquireOp>(user)
                        ? Seat{0, role == cycle[1] && !fillsAhead ? 0 : step}
                        : Seat{role == cycle[1] ? 1 : 2, step};
    }
    ring.filling = {createVariable(), createVariable()};
    ring.reading = fillsAhead ? Ring::Cursor{createVariable(), createVariable()}
                              : ring.filling;
    ring.ownPhase = createVariable();
  }
  for (wg::RingOp op : ringOps) {
    Ring &ring = rings[op];
    ring.barriers =
        allocate(std::ssize(ring.warps) * ring.buffers * Ring::kBarrierBytes,
                 Ring::kBarrierBytes);
    ring.ownBarrier = allocate(Ring::kBarrierBytes, Ring::kBarrierBytes);
  }
  if (contains<wg::DrawOp, wg::ReadDrawOp>(roles))
    drawQueue = {allocate(DrawQueue::kSlots * DrawQueue::kSlotBytes,
                          Ring::kBarrierBytes),
                 createVariable(), fillsAhead};
}

Crew Kernel::getCrew(ImplicitLocOpBuilder &b, Value buffer) const {
  int64_t count =
      getRing(buffer.getDefiningOp<wg::AcquireOp>().getRing()).warps.front() *
      kWarpThreads;
  return {count, getThread(b) % count};
}

Expr Kernel::getAddress(ImplicitLocOpBuilder &b, Expr offset) const {
  return Expr(b, sharedBase) + offset;
}

Value Kernel::toPointer(ImplicitLocOpBuilder &b, Expr address) {
  return LLVM::IntToPtrOp::create(
      b,
      LLVM::LLVMPointerType::get(
          b.getContext(), static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared)),
      address.get());
}

//===----------------------------------------------------------------------===//
// Building blocks
//===----------------------------------------------------------------------===//

Expr swa::getI32(ImplicitLocOpBuilder &b, int64_t value) {
  return Expr::constant(b, b.getI32Type(), value);
}

void swa::buildIf(ImplicitLocOpBuilder &b, Value condition,
                  function_ref<void()> body) {
  auto branch = scf::IfOp::create(b, condition);
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPoint(branch.thenYield());
  body();
}

void swa::buildInOneLane(ImplicitLocOpBuilder &b, function_ref<void()> body) {
  buildIf(b, NVVM::ElectSyncOp::create(b, b.getI1Type(), Value()), body);
}

void swa::buildLoop(ImplicitLocOpBuilder &b, Expr begin, int64_t end,
                    int64_t step, function_ref<void(Expr)> body) {
  auto loop = scf::ForOp::create(b, begin, getI32(b, end), getI32(b, step));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  body({b, loop.getInductionVar()});
}

void swa::keepRolled(Operation *loop) {
  Builder b(loop);
  auto rolled = LLVM::LoopUnrollAttr::get(
      b.getContext(), /*disable=*/b.getBoolAttr(true), {}, {}, {}, {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       b.getContext(), {}, {}, {}, rolled, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

void swa::buildRolledLoop(ImplicitLocOpBuilder &b, int64_t end, int64_t step,
                          function_ref<void(Expr)> body) {
  buildLoop(b, getI32(b, 0), end, step, [&](Expr index) {
    keepRolled(b.getInsertionBlock()->getParentOp());
    body(index);
  });
}

void swa::syncWarp(ImplicitLocOpBuilder &b) {
  NVVM::SyncWarpOp::create(b, getI32(b, kAllLanes));
}

Expr swa::ballot(ImplicitLocOpBuilder &b, Expr condition) {
  return {b, NVVM::VoteSyncOp::create(b, b.getI32Type(), getI32(b, kAllLanes),
                                      condition, NVVM::VoteSyncKind::ballot)};
}

Expr swa::shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind, Expr value,
                  Expr lane) {
  return {b, NVVM::ShflOp::create(b, value.getType(), getI32(b, kAllLanes),
                                  value, getI32(b, 0) + lane,
                                  getI32(b, kWarpThreads - 1), kind, nullptr)};
}

Expr swa::reduceLanes(ImplicitLocOpBuilder &b, NVVM::ReduxKind kind,
                      Expr value) {
  return {b, NVVM::ReduxOp::create(b, b.getI32Type(), value, kind,
                                   getI32(b, kAllLanes))};
}

void swa::fenceAsyncProxy(ImplicitLocOpBuilder &b) {
  NVVM::FenceProxyOp::create(
      b, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(b.getContext(),
                                 NVVM::SharedSpace::shared_cta));
}

void swa::zeroChunk(ImplicitLocOpBuilder &b, Expr address) {
  LLVM::StoreOp::create(
      b, Expr::constant(b, VectorType::get(4, b.getI32Type()), 0),
      Kernel::toPointer(b, address), kChunkBytes);
}

void swa::initializeBarrier(ImplicitLocOpBuilder &b, Expr barrier,
                            int64_t arrivals) {
  NVVM::MBarrierInitOp::create(b, Kernel::toPointer(b, barrier),
                               getI32(b, arrivals), Value());
}

void swa::arrive(ImplicitLocOpBuilder &b, Expr barrier) {
  buildInOneLane(b, [&] {
    NVVM::MBarrierArriveOp::create(b, Type(), Kernel::toPointer(b, barrier),
                                   Value());
  });
}

void swa::waitForPhase(ImplicitLocOpBuilder &b, Expr barrier, Expr phase) {
  // How long a warp may sleep before it asks again; it wakes on completion.
  constexpr int64_t kSleepNanoseconds = 10'000'000;
  NVVM::MBarrierTryWaitParityOp::create(b, Kernel::toPointer(b, barrier), phase,
                                        getI32(b, kSleepNanoseconds));
}

void swa::syncAt(ImplicitLocOpBuilder &b, Expr barrier, int64_t threads) {
  NVVM::BarrierOp::create(b, Type(), barrier, getI32(b, threads), nullptr,
                          Value());
}

Value swa::toRegisters(ImplicitLocOpBuilder &b, Value fragment) {
  int64_t elements = cast<VectorType>(fragment.getType()).getNumElements();
  return vector::BitCastOp::create(
      b, VectorType::get(elements / 2, b.getI32Type()), fragment);
}

Value swa::fromRegisters(ImplicitLocOpBuilder &b, VectorType fragment,
                         ValueRange registers) {
  Value packed = vector::FromElementsOp::create(
      b, VectorType::get(std::ssize(registers), registers.front().getType()),
      registers);
  return b.createOrFold<vector::BitCastOp>(fragment, packed);
}

Value swa::extractRun(ImplicitLocOpBuilder &b, Value vector, int64_t first,
                      int64_t count) {
  return b.createOrFold<vector::ExtractStridedSliceOp>(
      vector, ArrayRef(first), ArrayRef(count), ArrayRef<int64_t>(1));
}
