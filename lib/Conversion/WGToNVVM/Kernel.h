//===- Kernel.h - What the ops of one kernel share --------------*- C++ -*-===//

#ifndef SWA_LIB_CONVERSION_WGTONVVM_KERNEL_H
#define SWA_LIB_CONVERSION_WGTONVVM_KERNEL_H

#include "Layouts.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::swa {

/// The shared memory and the state of a ring.
struct Ring {
  static constexpr int64_t kBarrierBytes = 8;

  int64_t buffers, bufferBytes;
  /// Offsets in shared memory. Each buffer has a barrier for each role in the
  /// ring's cycle, on which that role waits for the one before it.
  int64_t data, barriers;
  /// A barrier on which the producer waits for its own copies.
  int64_t ownBarrier;
  /// For each role in the cycle, the warps that hold a buffer together.
  SmallVector<int64_t, 3> warps;
  /// Whether those that fill a buffer may store to it, and not only start
  /// copies.
  bool isStoredTo = false;
  /// Thread-local variables: the next buffer and how often, modulo two, the
  /// ring has wrapped.
  struct Cursor {
    Value next, phase;
  };
  /// They differ only in consumers that have no producers.
  Cursor filling, reading;
  /// A thread-local variable: the phase of `ownBarrier`.
  Value ownPhase;
};

/// The queue through which the numbers of `wg.draw` reach all roles.
struct DrawQueue {
  /// Enough for a producer that runs some short points ahead of the storer.
  static constexpr int64_t kSlots = 4;
  /// A slot holds two barriers and a number, at these offsets.
  static constexpr int64_t kDrawn = 0, kRead = 8, kNumber = 16, kSlotBytes = 24;

  int64_t offset;
  /// A thread-local variable: how many numbers the role has read.
  Value count;
  /// Without producers, the consumers just meet, and the barriers are unused.
  bool isOfTeam;
};

/// The place of a role in a ring's cycle, and how many buffers it moves on by.
struct Seat {
  int64_t index, step;
};

/// A `!wg.buffer`: the shared addresses of its first row, of the barrier to
/// wait on and of the one to pass it on with, and the phase to wait for.
struct BufferHandle {
  static constexpr unsigned kValues = 4;
  BufferHandle(ImplicitLocOpBuilder &b, ValueRange values)
      : data(b, values[0]), ready(b, values[1]), done(b, values[2]),
        phase(b, values[3]) {}
  Expr data, ready, done, phase;
};

/// The threads that fill a buffer together, and this one's number among them.
struct Crew {
  int64_t threads;
  Expr thread;
};

/// Parameters, shared memory and thread numbers of the kernel being lowered.
/// Consumer warpgroups come first, then the producers'.
class Kernel {
public:
  /// Starts the prologue of `func`, at the builder's place.
  Kernel(ImplicitLocOpBuilder &b, LLVM::LLVMFuncOp func, wg::RolesOp roles,
         LLVM::GlobalOp sharedMemory, bool isAmpere);

  /// Which of the two lowerings it takes.
  bool isAmpere() const { return ampere; }

  int64_t getTeam() const { return team; }
  int64_t getThreads() const { return threads; }

  //===--- Threads --------------------------------------------------------===//

  Expr getThread(ImplicitLocOpBuilder &b) const { return {b, thread}; }
  Expr getLane(ImplicitLocOpBuilder &b) const;
  Expr getWarp(ImplicitLocOpBuilder &b) const { return {b, warp}; }
  /// Only in the consumers, which start with `findMember`. A number found ahead
  /// of the roles' branch would be live in all of them, and ptxas spills those.
  Expr getMember(ImplicitLocOpBuilder &b) const { return {b, member}; }
  void findMember(ImplicitLocOpBuilder &b);
  /// The first of the 16 rows of this warp, the first row of this thread, and
  /// its first column.
  Expr getWarpRow(ImplicitLocOpBuilder &b) const;
  Expr getRow(ImplicitLocOpBuilder &b) const;
  Expr getColumn(ImplicitLocOpBuilder &b) const;
  /// A number of this thread's, where all lanes are. In the Ampere lowering,
  /// ptxas cannot move what follows from it ahead of a sweep, which has no
  /// register to spare.
  Expr keepHere(ImplicitLocOpBuilder &b, Expr number) const;
  Expr getRowHere(ImplicitLocOpBuilder &b) const {
    return keepHere(b, getRow(b));
  }

  /// Named barriers: one for each warpgroup alone, and one for its turn.
  Expr getWarpgroupBarrier(Expr member) const { return member + 1; }
  Expr getTurnBarrier(Expr member) const { return member + (1 + team); }
  /// One for all consumers.
  int64_t getTeamBarrier() const { return 1 + 2 * team; }
  /// The warps that have a role.
  int64_t getRoleWarps() const { return roleWarps; }

  //===--- Parameters, added on first use ---------------------------------===//

  /// `argument` and `array` are arguments of the `gpu.func`.
  Value getScalar(Value argument);
  Value getPointer(Value array);
  /// Has the launch check of `array` what a tensor map would: that its rows
  /// start on multiples of 16 bytes.
  void requireAlignment(Value array);
  Expr getSize(ImplicitLocOpBuilder &b, Value array, unsigned dim);
  Expr getStride(ImplicitLocOpBuilder &b, Value array, unsigned dim);
  Expr isInside(ImplicitLocOpBuilder &b, Value array, unsigned dim,
                Expr index) {
    return (0 <= index) & (index < getSize(b, array, dim));
  }
  /// The map that moves one panel of `box`.
  Value getTensorMap(Value array, ArrayRef<int64_t> box);

  ArrayRef<wg::ParameterAttr> getParameters() const { return parameters; }
  ArrayRef<Value> getTensorMaps() const { return tensorMaps; }

  //===--- Shared memory --------------------------------------------------===//

  const Ring &getRing(Value ring) const { return rings.at(ring); }
  /// Of the role in which a `wg.acquire` or a `wg.receive` runs.
  Seat getSeat(Operation *op) const { return seats.at(op); }
  /// Of the result of a `wg.acquire`.
  Crew getCrew(ImplicitLocOpBuilder &b, Value buffer) const;
  int64_t getSharedBytes() const { return sharedBytes; }
  const std::optional<DrawQueue> &getDrawQueue() const { return drawQueue; }

  /// The 32-bit address of an offset, and such an address as a pointer.
  Expr getAddress(ImplicitLocOpBuilder &b, Expr offset) const;
  static Value toPointer(ImplicitLocOpBuilder &b, Expr address);

private:
  Value getParameter(wg::ParameterKind kind, Value argument, Type type,
                     std::optional<unsigned> dim = std::nullopt,
                     DenseI64ArrayAttr box = nullptr,
                     std::optional<unsigned> swizzle = std::nullopt);
  int64_t allocate(int64_t bytes, int64_t alignment);
  void allocateAll(ImplicitLocOpBuilder &b, wg::RolesOp roles);

  LLVM::LLVMFuncOp func;
  bool ampere;
  int64_t team, threads, roleWarps;
  Value thread, warp, member, sharedBase;
  SmallVector<wg::ParameterAttr> parameters;
  DenseMap<wg::ParameterAttr, Value> parameterValues;
  SmallVector<Value> tensorMaps;
  DenseMap<Value, Ring> rings;
  DenseMap<Operation *, Seat> seats;
  std::optional<DrawQueue> drawQueue;
  int64_t sharedBytes = 0;
};

//===----------------------------------------------------------------------===//
// Building blocks of thread programs
//===----------------------------------------------------------------------===//

Expr getI32(ImplicitLocOpBuilder &b, int64_t value);
void buildIf(ImplicitLocOpBuilder &b, Value condition,
             function_ref<void()> body);
/// Runs `body` in one lane of the warp, the same one each time.
void buildInOneLane(ImplicitLocOpBuilder &b, function_ref<void()> body);
void buildLoop(ImplicitLocOpBuilder &b, Expr begin, int64_t end, int64_t step,
               function_ref<void(Expr)> body);
/// Keeps `loop` from being unrolled, since a producer has few registers.
void keepRolled(Operation *loop);
/// Such a loop from 0.
void buildRolledLoop(ImplicitLocOpBuilder &b, int64_t end, int64_t step,
                     function_ref<void(Expr)> body);
void syncWarp(ImplicitLocOpBuilder &b);
/// A bit for each lane in which `condition` holds.
Expr ballot(ImplicitLocOpBuilder &b, Expr condition);
Expr shuffle(ImplicitLocOpBuilder &b, NVVM::ShflKind kind, Expr value,
             Expr lane);
/// Combines an `i32` of each lane. The result is in a uniform register.
Expr reduceLanes(ImplicitLocOpBuilder &b, NVVM::ReduxKind kind, Expr value);
/// Orders this thread's writes to shared memory before later reads by the copy
/// engine and the tensor cores.
void fenceAsyncProxy(ImplicitLocOpBuilder &b);
/// Writes 16 zero bytes to shared memory.
void zeroChunk(ImplicitLocOpBuilder &b, Expr address);
void initializeBarrier(ImplicitLocOpBuilder &b, Expr barrier, int64_t arrivals);
/// One lane arrives for the warp.
void arrive(ImplicitLocOpBuilder &b, Expr barrier);
void waitForPhase(ImplicitLocOpBuilder &b, Expr barrier, Expr phase);
/// Waits at a named barrier that counts `threads`.
void syncAt(ImplicitLocOpBuilder &b, Expr barrier, int64_t threads);
/// The address of an element of an argument.
Value locate(ImplicitLocOpBuilder &b, Kernel &kernel, Value array,
             ArrayRef<Expr> indices);
/// A global address, so many bytes further.
Value addBytes(ImplicitLocOpBuilder &b, Value pointer, Expr bytes);
/// A fragment of 16-bit elements as a vector of `i32`.
Value toRegisters(ImplicitLocOpBuilder &b, Value fragment);
/// The fragment of this type that `registers` hold.
Value fromRegisters(ImplicitLocOpBuilder &b, VectorType fragment,
                    ValueRange registers);
/// `count` elements of `vector` from `first` on.
Value extractRun(ImplicitLocOpBuilder &b, Value vector, int64_t first,
                 int64_t count);

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

/// The rewrite of one op to the program of a thread.
struct Lowering {
  ImplicitLocOpBuilder &b;
  Kernel &kernel;
  const TypeConverter &types;

  /// The values that stand for `value` now.
  SmallVector<Value> getAll(Value value) const {
    return converted.lookup(value);
  }
  Expr get(Value value) const { return {b, getAll(value).front()}; }
  SmallVector<Expr> get(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value value) { return get(value); });
  }
  BufferHandle getBuffer(Value buffer) const { return {b, getAll(buffer)}; }
  VectorType getFragment(Value tile) const {
    return cast<VectorType>(types.convertType(tile.getType()));
  }

  DenseMap<Value, SmallVector<Value>> converted{0};
};

/// What replaces the results of an op. A single one may become several values.
using Replacement = SmallVector<Value>;

/// Adds the patterns of one kernel, each a function that cannot fail: the
/// verifiers and the type converter have by then seen to that. A pattern of
/// greater `benefit` takes the place of another for the same op.
class KernelPatterns {
public:
  KernelPatterns(RewritePatternSet &patterns, const TypeConverter &types,
                 Kernel &kernel, PatternBenefit benefit = 1)
      : patterns(patterns), types(types), kernel(kernel), benefit(benefit) {}

  template <typename... OpTys>
  void add(Replacement (*...lower)(const Lowering &, OpTys)) {
    (patterns.add<Pattern<OpTys>>(types, patterns.getContext(), benefit, kernel,
                                  lower),
     ...);
  }

private:
  template <typename OpTy>
  struct Pattern : ConversionPattern {
    using Function = Replacement (*)(const Lowering &, OpTy);
    Pattern(const TypeConverter &types, MLIRContext *context,
            PatternBenefit benefit, Kernel &kernel, Function lower)
        : ConversionPattern(types, OpTy::getOperationName(), benefit, context),
          kernel(kernel), lower(lower) {}

    LogicalResult
    matchAndRewrite(Operation *op, ArrayRef<ValueRange> operands,
                    ConversionPatternRewriter &rewriter) const override {
      ImplicitLocOpBuilder b(op->getLoc(), rewriter);
      Lowering lowering{b, kernel, *getTypeConverter()};
      for (auto [operand, values] : llvm::zip(op->getOperands(), operands))
        lowering.converted[operand] = values;
      Replacement replacement = lower(lowering, cast<OpTy>(op));
      if (op->getNumResults() == 1)
        rewriter.replaceOpWithMultiple(op, {replacement});
      else
        rewriter.replaceOp(op, replacement);
      return success();
    }

    Kernel &kernel;
    Function lower;
  };

  RewritePatternSet &patterns;
  const TypeConverter &types;
  Kernel &kernel;
  PatternBenefit benefit;
};

/// The indices of `row` of the box that `op` accesses, the column's unchanged,
/// and whether they lie in the box, in the array and within the op's bounds.
/// The index along `unchecked` is left to the caller.
template <typename OpTy>
std::pair<SmallVector<Expr>, Expr>
locateRow(const Lowering &l, OpTy op, Expr row, size_t rowDims,
          std::optional<size_t> unchecked = {}) {
  ArrayRef<int64_t> box = op.getBox();
  SmallVector<Expr> indices = l.get(op.getIndices());
  Expr inside = row < ShapedType::getNumElements(box.take_front(rowDims));
  for (size_t dim = rowDims; dim-- > 0;) {
    Expr &index = indices[dim];
    index = index + row % box[dim];
    row = row / box[dim];
    if (unchecked == dim)
      continue;
    inside = inside & l.kernel.isInside(l.b, op.getArray(), dim, index);
    if constexpr (requires { op.getDim(); })
      if (op.getDim() == dim)
        inside = inside & (l.get(op.getBegin()) <= index) &
                 (index < l.get(op.getEnd()));
  }
  return {indices, inside};
}

/// The address of `byte` of `row` of `buffer`.
Value locateInBuffer(const Lowering &l, Value buffer, Expr row, Expr byte);

/// The addresses in a buffer of an access that repeats at constant distances.
/// The swizzle is an XOR, so it is applied to the lane's place and to each
/// distance apart, and few registers serve all repeats.
class LaneAddresses {
public:
  /// This lane's first access is at `byte` of `row`, within the first panel.
  LaneAddresses(const Lowering &l, Value buffer, Expr row, Expr byte);

  /// So much further. Within eight rows and within a panel, the distance must
  /// have no bit in common with any lane's place.
  Value at(int64_t rows, int64_t bytes) const;

  /// The same accesses, a multiple of eight `rows` further down.
  LaneAddresses below(Expr rows) const;

private:
  ImplicitLocOpBuilder &b;
  BufferLayout layout;
  Expr data, own;
};

/// Has the buffer's crew copy a box that is not aligned, element by element.
void copyByLanes(const Lowering &l, wg::CopyOp op);

/// Has the warp store a buffer, chunk by chunk.
void storeByLanes(const Lowering &l, wg::StoreOp op);

/// Has each lane write its own elements of a tile.
void writeByLanes(const Lowering &l, wg::WriteOp op);

/// In one lane, starts to copy a box to the rows at `data` of a buffer of
/// `type`, and has `barrier` wait for it. A `nontemporal` box is the first to
/// leave the L2 cache.
void startBox(const Lowering &l, Value array, ArrayRef<Expr> indices,
              ArrayRef<int64_t> box, wg::BufferType type, Expr data,
              Expr barrier, bool nontemporal = false);

void addAmpereCopyPatterns(KernelPatterns &patterns);
void addAmpereProductPatterns(KernelPatterns &patterns);
void addArrayPatterns(KernelPatterns &patterns);
void addCounterPatterns(KernelPatterns &patterns);
void addMaskPatterns(KernelPatterns &patterns);
void addProductPatterns(KernelPatterns &patterns);
void addRingPatterns(KernelPatterns &patterns);
void addRowCopyPatterns(KernelPatterns &patterns);
void addRowPatterns(KernelPatterns &patterns);
void addTilePatterns(KernelPatterns &patterns);
void addTransferPatterns(KernelPatterns &patterns);
void addWideningPatterns(KernelPatterns &patterns);

/// Gives each mask its own copy of the arithmetic on its rows' bounds,
/// which then hold no registers all through a sweep.
void recomputeRowBounds(Operation *root);

/// Replaces what the patterns of both lowerings emit, and `chip` may lack.
void expandForAmpere(LLVM::LLVMFuncOp func, const Kernel &kernel,
                     const Chip &chip, bool multipliesF32);

/// Initializes the barriers and the zeroed buffers of `rings`, for all threads
/// that then meet at a barrier.
void buildRingSetup(ImplicitLocOpBuilder &b, Kernel &kernel,
                    ArrayRef<wg::RingOp> rings);

/// Likewise for the kernel's `DrawQueue`, if it has one.
void buildDrawSetup(ImplicitLocOpBuilder &b, Kernel &kernel);

/// Starts the consumers at their first buffer of each dealt ring.
void buildFirstDeal(ImplicitLocOpBuilder &b, Kernel &kernel,
                    ArrayRef<wg::RingOp> rings);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_WGTONVVM_KERNEL_H
