//===- Ops.cpp - What each op of a kernel means ---------------------------===//
//
// Each `model` overload passes the operands of one op to a call and returns
// what that call does. It returns nothing for a form that is not modelled.
//
//===----------------------------------------------------------------------===//

#include "Matrices.h"
#include "ModelCall.h"
#include "TensorCopy.h"
#include "ThreadCopy.h"
#include "swa/Dialect/NVX/IR/NVX.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <atomic>
#include <cstring>

using namespace mlir;
using namespace mlir::swa::sim;
using llvm::formatv;
using NVVM::NVVMMemorySpace;

static constexpr uint32_t kAllLanes = ~0U;

/// The semantics of an op that the whole warp runs as one.
template <typename Action>
static Semantics forWarp(Action action) {
  return [action](Thread &thread) { thread.converge([&] { action(thread); }); };
}

/// The same, for an op that names its lanes.
template <typename Action>
static Semantics forLanes(Value mask, ModelCall &call, Action action) {
  return [lanes = call.passOr(mask, kAllLanes), action](Thread &thread) {
    if (thread[lanes] != kAllLanes)
      thread.fail(formatv("has member mask {0:x}; the simulator models only "
                          "whole warps",
                          thread[lanes]));
    thread.converge([&] { action(thread); });
  };
}

//===----------------------------------------------------------------------===//
// Special registers and warps
//===----------------------------------------------------------------------===//

static Semantics readRegister(Operation *op, ModelCall &call,
                              uint32_t (*read)(Thread &)) {
  auto result = call.receive<uint32_t>(op->getResult(0).getType());
  return [=](Thread &thread) { thread[result] = read(thread); };
}

static Semantics model(NVVM::ThreadIdXOp op, ModelCall &call) {
  return readRegister(op, call, [](Thread &thread) { return thread.index; });
}

static Semantics model(NVVM::BlockIdXOp op, ModelCall &call) {
  return readRegister(op, call,
                      [](Thread &thread) { return thread.block.index; });
}

static Semantics model(NVVM::GridDimXOp op, ModelCall &call) {
  return readRegister(op, call,
                      [](Thread &thread) { return thread.block.grid.blocks; });
}

static Semantics model(NVVM::ReduxOp op, ModelCall &call) {
  bool isSum = op.getKind() == NVVM::ReduxKind::ADD;
  if (!isSum && op.getKind() != NVVM::ReduxKind::MIN)
    return {};
  auto value = call.pass<int32_t>(op.getVal());
  auto result = call.receive<int32_t>(op.getType());
  return forLanes(op.getMaskAndClamp(), call, [=](Thread &thread) {
    int64_t all = isSum ? 0 : INT32_MAX;
    for (Thread *lane : thread.warp.lanes)
      all =
          isSum ? all + (*lane)[value] : std::min<int64_t>(all, (*lane)[value]);
    for (Thread *lane : thread.warp.lanes)
      (*lane)[result] = static_cast<int32_t>(all);
  });
}

static Semantics model(NVVM::ShflOp op, ModelCall &call) {
  bool isButterfly = op.getKind() == NVVM::ShflKind::bfly;
  if (op.getReturnValueAndIsValid() ||
      (!isButterfly && op.getKind() != NVVM::ShflKind::idx))
    return {};
  auto value = call.pass<uint32_t>(op.getVal());
  auto offset = call.pass<uint32_t>(op.getOffset());
  auto bounds = call.pass<uint32_t>(op.getMaskAndClamp());
  auto result = call.receive<uint32_t>(op.getType());
  return forLanes(op.getThreadMask(), call, [=](Thread &thread) {
    for (auto [self, lane] : llvm::enumerate(thread.warp.lanes)) {
      // The bits of `segment` cut the warp into parts that shuffle apart.
      unsigned segment = ((*lane)[bounds] >> 8) % kWarpSize;
      auto inSegment = [&, self = self](unsigned index) {
        return (self & segment) | (index % kWarpSize & ~segment);
      };
      size_t source = isButterfly ? self ^ ((*lane)[offset] % kWarpSize)
                                  : inSegment((*lane)[offset]);
      if (source > inSegment((*lane)[bounds]))
        source = self;
      (*lane)[result] = (*thread.warp.lanes[source])[value];
    }
  });
}

static Semantics model(NVVM::VoteSyncOp op, ModelCall &call) {
  auto vote = call.pass<uint8_t>(op.getPred());
  auto result = call.receive<uint32_t>(op.getType());
  return forLanes(op.getMask(), call, [=, kind = op.getKind()](Thread &thread) {
    uint32_t ballot = 0;
    for (Thread *lane : thread.warp.lanes)
      ballot |= ((*lane)[vote] & 1U) << lane->getLane();
    uint32_t outcome = ballot;
    if (kind == NVVM::VoteSyncKind::any)
      outcome = ballot != 0;
    else if (kind == NVVM::VoteSyncKind::all)
      outcome = ballot == kAllLanes;
    else if (kind == NVVM::VoteSyncKind::uni)
      outcome = ballot == 0 || ballot == kAllLanes;
    for (Thread *lane : thread.warp.lanes)
      (*lane)[result] = outcome;
  });
}

static Semantics model(NVVM::ElectSyncOp op, ModelCall &call) {
  auto elected = call.receive<uint8_t>(op.getType());
  return forLanes(op.getMembermask(), call, [=](Thread &thread) {
    for (Thread *lane : thread.warp.lanes)
      (*lane)[elected] = lane->getLane() == 0;
  });
}

static Semantics model(NVVM::SyncWarpOp op, ModelCall &call) {
  return forLanes(op.getMask(), call, [](Thread &) {});
}

static Semantics model(NVVM::SetMaxRegisterOp op, ModelCall &) {
  return forWarp([count = op.getRegCount()](Thread &thread) {
    thread.block.setRegisters(thread, count);
  });
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

static Semantics model(LLVM::AddressOfOp op, ModelCall &call) {
  if (op.getType().getAddressSpace() != NVVMMemorySpace::Shared)
    return {};
  auto address = call.receive<uint64_t>(op.getType());
  return [=](Thread &thread) { thread[address] = SharedMemory::kBase; };
}

template <typename AccessOp>
static Semantics modelAccess(AccessOp op, ModelCall &call, Direction direction,
                             Type type, Slot<std::byte> value) {
  unsigned space = op.getAddr().getType().getAddressSpace();
  bool isGeneric = space == NVVMMemorySpace::Generic;
  bool isShared = space == NVVMMemorySpace::Shared;
  if ((!isGeneric && !isShared && space != NVVMMemorySpace::Global) ||
      op.getOrdering() != LLVM::AtomicOrdering::not_atomic)
    return {};
  auto pointer = call.pass<uint64_t>(op.getAddr());
  unsigned bytes = call.getBytes(type);
  // No instruction moves more than a chunk, so none needs more alignment.
  unsigned alignment = std::min<uint64_t>(
      op.getAlignment().value_or(DataLayout().getTypePreferredAlignment(type)),
      kChunkBytes);
  return [=](Thread &thread) {
    uint64_t address = thread[pointer];
    std::byte *memory = isGeneric ? thread.findLocal(address, bytes) : nullptr;
    if (isShared || (isGeneric && SharedMemory::isInWindow(address)))
      memory = thread.block.shared.access(thread, direction, address, bytes,
                                          alignment);
    else if (!memory)
      memory = thread.block.grid.global.access(thread, direction, address,
                                               bytes, alignment);
    if (direction == Direction::Read)
      std::memcpy(&thread[value], memory, bytes);
    else
      std::memcpy(memory, &thread[value], bytes);
  };
}

/// Calls `action` on the counter in global memory that `address` points to.
/// Blocks run on several host threads, so the host's atomics serve.
template <typename Action>
static Semantics onCounter(ModelCall &call,
                           TypedValue<LLVM::LLVMPointerType> address, Type type,
                           Direction direction, Action action) {
  if (address.getType().getAddressSpace() != NVVMMemorySpace::Global ||
      !type.isInteger(32))
    return {};
  return [=, pointer = call.pass<uint64_t>(address)](Thread &thread) {
    std::byte *memory = thread.block.grid.global.access(
        thread, direction, thread[pointer], sizeof(uint32_t), sizeof(uint32_t));
    action(thread, std::atomic_ref(*reinterpret_cast<uint32_t *>(memory)));
  };
}

static Semantics model(LLVM::AtomicRMWOp op, ModelCall &call) {
  if (op.getBinOp() != LLVM::AtomicBinOp::uinc_wrap)
    return {};
  auto last = call.pass<uint32_t>(op.getVal());
  auto old = call.receive<uint32_t>(op.getType());
  return onCounter(call, op.getPtr(), op.getType(), Direction::Write,
                   [=](Thread &thread, auto counter) {
                     uint32_t count = counter.load();
                     while (!counter.compare_exchange_weak(
                         count, count < thread[last] ? count + 1 : 0)) {
                     }
                     thread[old] = count;
                   });
}

static Semantics model(LLVM::LoadOp op, ModelCall &call) {
  if (op.getOrdering() == LLVM::AtomicOrdering::acquire)
    return onCounter(call, op.getAddr(), op.getType(), Direction::Read,
                     [count = call.receive<uint32_t>(op.getType())](
                         Thread &thread, auto counter) {
                       thread.giveWay();
                       thread[count] = counter.load();
                     });
  return modelAccess(op, call, Direction::Read, op.getType(),
                     call.receive<std::byte>(op.getType()));
}

static Semantics model(LLVM::StoreOp op, ModelCall &call) {
  if (op.getOrdering() == LLVM::AtomicOrdering::release)
    return onCounter(
        call, op.getAddr(), op.getValue().getType(), Direction::Write,
        [count = call.pass<uint32_t>(op.getValue())](
            Thread &thread, auto counter) { counter.store(thread[count]); });
  return modelAccess(op, call, Direction::Write, op.getValue().getType(),
                     call.pass<std::byte>(op.getValue()));
}

static Semantics model(NVVM::FenceProxyOp op, ModelCall &) {
  // Races in global memory are not detected.
  if (op.getKind() == NVVM::ProxyKind::async_global)
    return [](Thread &) {};
  if (op.getKind() != NVVM::ProxyKind::async &&
      op.getKind() != NVVM::ProxyKind::async_shared)
    return {};
  return [](Thread &thread) { thread.warp.fenceProxy(); };
}

//===----------------------------------------------------------------------===//
// Barriers
//===----------------------------------------------------------------------===//

/// Without `threads`, the barrier counts the whole block.
static Semantics arriveOnNamed(ModelCall &call, Value id, Value threads,
                               bool waits) {
  return forWarp([=, id = call.passOr(id, 0), isCounted = threads != nullptr,
                  count = call.passOr(threads, 0)](Thread &thread) {
    thread.block.namedBarriers.arrive(
        thread, thread[id],
        isCounted ? thread[count] : thread.block.grid.threads, waits);
  });
}

static Semantics model(NVVM::Barrier0Op, ModelCall &call) {
  return arriveOnNamed(call, nullptr, nullptr, /*waits=*/true);
}

static Semantics model(NVVM::BarrierOp op, ModelCall &call) {
  if (op.getReductionOp())
    return {};
  return arriveOnNamed(call, op.getBarrierId(), op.getNumberOfThreads(),
                       /*waits=*/true);
}

static Semantics model(NVVM::BarrierArriveOp op, ModelCall &call) {
  return arriveOnNamed(call, op.getBarrierId(), op.getNumberOfThreads(),
                       /*waits=*/false);
}

static Semantics model(NVVM::MBarrierInitOp op, ModelCall &call) {
  call.onlyIf(op.getPredicate());
  auto address = call.pass<uint64_t>(op.getAddr());
  auto count = call.pass<uint32_t>(op.getCount());
  return [=](Thread &thread) {
    thread.block.memoryBarriers.init(thread, thread[address], thread[count]);
  };
}

/// Calls `action` on the op's mbarrier, with `operand` or else 1.
template <typename BarrierOp, typename Action>
static Semantics onMemoryBarrier(BarrierOp op, ModelCall &call, Value operand,
                                 Action action) {
  // The state that an arrival returns is opaque, and no modelled op takes it.
  if (!op->use_empty())
    return {};
  auto address = call.pass<uint64_t>(op.getAddr());
  auto number = call.passOr(operand, 1);
  return [=](Thread &thread) {
    std::invoke(action,
                thread.block.memoryBarriers.get(thread, thread[address]),
                thread, thread[number]);
  };
}

static Semantics model(NVVM::MBarrierArriveOp op, ModelCall &call) {
  if (op.getRelaxed())
    return {};
  return onMemoryBarrier(op, call, op.getCount(), &MemoryBarrier::arrive);
}

static Semantics model(NVVM::MBarrierExpectTxOp op, ModelCall &call) {
  return onMemoryBarrier(op, call, op.getTxcount(),
                         &MemoryBarrier::expectBytes);
}

static Semantics model(NVVM::MBarrierArriveExpectTxOp op, ModelCall &call) {
  if (op.getRelaxed())
    return {};
  call.onlyIf(op.getPredicate());
  return onMemoryBarrier(
      op, call, op.getTxcount(),
      [](MemoryBarrier &barrier, Thread &thread, uint32_t bytes) {
        barrier.expectBytes(thread, bytes);
        barrier.arrive(thread, 1);
      });
}

static Semantics model(NVVM::MBarrierTryWaitParityOp op, ModelCall &call) {
  return onMemoryBarrier(op, call, op.getPhase(), &MemoryBarrier::wait);
}

/// Kernels ask in a loop, which nothing else could end, so this waits.
static Semantics model(NVVM::MBarrierTestWaitOp op, ModelCall &call) {
  if (op.getRelaxed() || !op.getStateOrPhase().getType().isInteger(32))
    return {};
  auto address = call.pass<uint64_t>(op.getAddr());
  auto parity = call.pass<uint32_t>(op.getStateOrPhase());
  auto isPast = call.receive<uint8_t>(op.getType());
  return [=](Thread &thread) {
    thread.block.memoryBarriers.get(thread, thread[address])
        .wait(thread, thread[parity]);
    thread[isPast] = 1;
  };
}

//===----------------------------------------------------------------------===//
// Copies by single threads
//===----------------------------------------------------------------------===//

static Semantics model(NVVM::CpAsyncOp op, ModelCall &call) {
  auto target = call.pass<uint64_t>(op.getDst());
  auto source = call.pass<uint64_t>(op.getSrc());
  auto sourceBytes = call.passOr(op.getCpSize(), op.getSize());
  return [=, bytes = op.getSize()](Thread &thread) {
    startCopy(thread, thread[target], thread[source], bytes,
              thread[sourceBytes]);
  };
}

static Semantics model(NVVM::CpAsyncMBarrierArriveOp op, ModelCall &call) {
  return onMemoryBarrier(op, call, nullptr,
                         [arrive = op.getNoinc()](MemoryBarrier &barrier,
                                                  Thread &thread, uint32_t) {
                           trackCopies(thread, barrier, arrive);
                         });
}

static Semantics model(NVVM::CpAsyncCommitGroupOp, ModelCall &) {
  return commitCopies;
}

static Semantics model(NVVM::CpAsyncWaitGroupOp op, ModelCall &) {
  return
      [pending = op.getN()](Thread &thread) { waitForCopies(thread, pending); };
}

//===----------------------------------------------------------------------===//
// Bulk copies
//===----------------------------------------------------------------------===//

/// Returns a function that reads the op's box from a thread's frame.
template <typename CopyOp>
static auto passBox(CopyOp op, ModelCall &call) {
  auto map = call.pass<uint64_t>(op.getTmaDescriptor());
  auto first = call.pass<int32_t>(op.getCoordinates());
  return [=, rank = op.getCoordinates().size()](Thread &thread) {
    return Box{thread[map], {&thread[first], &thread[first] + rank}};
  };
}

static Semantics model(NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp op,
                       ModelCall &call) {
  if (op.getMode() != NVVM::TMALoadMode::TILE || op.getMulticastMask() ||
      op.getGroup())
    return {};
  call.onlyIf(op.getPredicate());
  auto getBox = passBox(op, call);
  auto buffer = call.pass<uint64_t>(op.getDstMem());
  auto barrier = call.pass<uint64_t>(op.getMbar());
  return [=](Thread &thread) {
    loadBox(thread, getBox(thread), thread[buffer],
            thread.block.memoryBarriers.get(thread, thread[barrier]));
  };
}

static Semantics model(NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp op,
                       ModelCall &call) {
  if (op.getMode() != NVVM::TMAStoreMode::TILE)
    return {};
  call.onlyIf(op.getPredicate());
  auto getBox = passBox(op, call);
  auto buffer = call.pass<uint64_t>(op.getSrcMem());
  return [=](Thread &thread) {
    storeBox(thread, getBox(thread), thread[buffer], /*adds=*/false);
  };
}

static Semantics model(NVVM::CpAsyncBulkTensorReduceOp op, ModelCall &call) {
  if (op.getMode() != NVVM::TMAStoreMode::TILE ||
      op.getRedKind() != NVVM::TMAReduxKind::ADD)
    return {};
  auto getBox = passBox(op, call);
  auto buffer = call.pass<uint64_t>(op.getSrcMem());
  return [=](Thread &thread) {
    storeBox(thread, getBox(thread), thread[buffer], /*adds=*/true);
  };
}

static Semantics model(NVVM::CpAsyncBulkTensorPrefetchOp op, ModelCall &call) {
  if (op.getMode() != NVVM::TMALoadMode::TILE)
    return {};
  return [getBox = passBox(op, call)](Thread &thread) {
    prefetchBox(thread, getBox(thread));
  };
}

static Semantics model(NVVM::CpAsyncBulkCommitGroupOp, ModelCall &) {
  return commitStores;
}

static Semantics model(NVVM::CpAsyncBulkWaitGroupOp op, ModelCall &) {
  return [pending = op.getGroup()](Thread &thread) {
    waitForStores(thread, pending);
  };
}

//===----------------------------------------------------------------------===//
// Matrices
//===----------------------------------------------------------------------===//

template <typename MoveOp>
static Semantics modelMove(MoveOp op, ModelCall &call, Direction direction,
                           unsigned matrices, Slot<uint32_t> registers) {
  if (op.getShape().getM() != 8 || op.getShape().getN() != 8 ||
      op.getEltType() != NVVM::LdStMatrixEltType::B16)
    return {};
  MatrixMove move{direction, matrices, op.getLayout() == NVVM::MMALayout::col,
                  call.pass<uint64_t>(op.getPtr()), registers};
  return forWarp([=](Thread &thread) { moveMatrices(thread, move); });
}

static Semantics model(NVVM::LdMatrixOp op, ModelCall &call) {
  return modelMove(op, call, Direction::Read, op.getNum(),
                   call.receive<uint32_t>(op.getType()));
}

static Semantics model(NVVM::StMatrixOp op, ModelCall &call) {
  return modelMove(op, call, Direction::Write, op.getSources().size(),
                   call.pass<uint32_t>(op.getSources()));
}

static Semantics model(NVVM::MmaOp op, ModelCall &call) {
  using NVVM::MMATypes;
  std::optional<MMATypes> type = op.getMultiplicandAPtxType();
  bool isTF32 = type == MMATypes::tf32;
  NVVM::MMAShapeAttr shape = op.getShape();
  if ((!isTF32 && type != MMATypes::f16 && type != MMATypes::bf16) ||
      shape.getM() != 16 || shape.getN() != 8 ||
      shape.getK() != (isTF32 ? 8 : 16) || op.accumPtxType() != MMATypes::f32)
    return {};
  WarpProduct product{isTF32,
                      type == MMATypes::bf16,
                      call.pass<uint32_t>(op.getOperandA()),
                      call.pass<uint32_t>(op.getOperandB()),
                      call.pass<float>(op.getOperandC()),
                      call.receive<float>(op.getType())};
  return forWarp([=](Thread &thread) { multiply(thread, product); });
}

static Semantics model(nvx::WgmmaOp op, ModelCall &call) {
  Product product{};
  product.isBFloat = op.getElementType().isBF16();
  product.columns = op.getType().getNumElements() * 2;
  if (isa<VectorType>(op.getA().getType()))
    product.a = call.pass<uint32_t>(op.getA());
  else
    product.a = call.pass<uint64_t>(op.getA());
  product.b = call.pass<uint64_t>(op.getB());
  product.isAMMajor = op.getAMMajor();
  product.isBNMajor = op.getBNMajor();
  if (op.getAcc())
    product.addend = call.pass<float>(op.getAcc());
  product.result = call.receive<float>(op.getType());
  return forWarp([=](Thread &thread) { multiply(thread, product); });
}

static Semantics model(NVVM::WgmmaFenceAlignedOp, ModelCall &) {
  return forWarp([](Thread &thread) { thread.warp.productsFenced = true; });
}

static Semantics model(NVVM::WgmmaGroupSyncAlignedOp, ModelCall &) {
  return forWarp([](Thread &thread) { ++thread.warp.products.committed; });
}

static Semantics model(NVVM::WgmmaWaitGroupSyncOp op, ModelCall &) {
  return forWarp([pending = op.getGroup()](Thread &thread) {
    thread.warp.products.wait(pending, thread.warp.clock);
    thread.warp.productsFenced = false;
  });
}

//===----------------------------------------------------------------------===//
// The list of models
//===----------------------------------------------------------------------===//

std::optional<Semantics> mlir::swa::sim::findSemantics(Operation *op,
                                                       ModelCall &call) {
  using namespace NVVM;
  return llvm::TypeSwitch<Operation *, std::optional<Semantics>>(op)
      .Case<ThreadIdXOp, BlockIdXOp, GridDimXOp, ReduxOp, ShflOp, VoteSyncOp,
            ElectSyncOp, SyncWarpOp, SetMaxRegisterOp, LLVM::AddressOfOp,
            LLVM::LoadOp, LLVM::StoreOp, LLVM::AtomicRMWOp, FenceProxyOp,
            CpAsyncBulkTensorReduceOp, Barrier0Op, BarrierOp, BarrierArriveOp,
            MBarrierInitOp, MBarrierArriveOp, MBarrierExpectTxOp,
            MBarrierArriveExpectTxOp, MBarrierTryWaitParityOp,
            MBarrierTestWaitOp, CpAsyncOp, CpAsyncMBarrierArriveOp,
            CpAsyncCommitGroupOp, CpAsyncWaitGroupOp, MmaOp,
            CpAsyncBulkTensorGlobalToSharedClusterOp,
            CpAsyncBulkTensorSharedCTAToGlobalOp, CpAsyncBulkTensorPrefetchOp,
            CpAsyncBulkCommitGroupOp, CpAsyncBulkWaitGroupOp, LdMatrixOp,
            StMatrixOp, nvx::WgmmaOp, WgmmaFenceAlignedOp,
            WgmmaGroupSyncAlignedOp, WgmmaWaitGroupSyncOp>(
          [&](auto modelled) { return model(modelled, call); })
      .Default(std::nullopt);
}
