//===- ModelCall.h - Calls from a kernel into the model ---------*- C++ -*-===//
//
// Every call has one form. For `%r = nvvm.shfl.sync bfly %m, %x, %n, %c`:
//
//   store %m, %x, %n and %c to slots of the thread's frame
//   call Thread::step(thread, instruction)
//   %r = load from another slot
//
// where the instruction holds a C++ closure that knows those slots. So the
// meaning of an op is written once, next to the code that reads its operands.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_SIMULATOR_MODELCALL_H
#define SWA_LIB_SIMULATOR_MODELCALL_H

#include "Block.h"

#include "mlir/IR/Builders.h"

namespace mlir::swa::sim {

/// The name under which kernels call `Thread::step`.
constexpr llvm::StringLiteral kStepSymbol = "swa.step";

/// A kernel that is being rewritten for the host.
struct KernelContext {
  Value thread;
  Value frame;
  /// Compiled code holds the addresses of these.
  std::deque<Instruction> &instructions;
};

/// Builds one call, in front of the op that it is reported as.
class ModelCall {
public:
  ModelCall(const KernelContext &kernel, Operation *op)
      : kernel(kernel), op(op), builder(op) {}

  /// Passes `values`, one after the other. Pointers take 64 bits.
  template <typename T>
  Slot<T> pass(ValueRange values) {
    return {store(values)};
  }

  /// Passes an optional `i32` operand.
  Slot<uint32_t> passOr(Value value, uint32_t fallback);

  /// Adds a result.
  template <typename T>
  Slot<T> receive(Type type) {
    results.emplace_back(type, allocate(getBytes(type)));
    return {results.back().second};
  }

  /// Makes the instruction do nothing where `predicate`, if any, is false.
  void onlyIf(Value predicate);

  /// The bytes that a value of `type` takes in memory.
  unsigned getBytes(Type type) const;

  /// Emits the call and returns its results. Fails, with a diagnostic, if they
  /// and the operands do not fit in the frame.
  FailureOr<SmallVector<Value>> emit(Semantics semantics);

private:
  unsigned allocate(unsigned bytes);
  unsigned store(ValueRange values);
  Value getAddress(unsigned offset);

  const KernelContext &kernel;
  Operation *op;
  OpBuilder builder;
  unsigned frameBytes = 0;
  SmallVector<std::pair<Type, unsigned>> results;
  std::optional<Slot<uint8_t>> guard;
};

/// What `op` does, with its operands passed to `call`. None if it has no model,
/// and null if its model lacks this form.
std::optional<Semantics> findSemantics(Operation *op, ModelCall &call);

/// Replaces `op` by a call if it means anything beyond host arithmetic. Fails,
/// with a diagnostic, on an op that the simulator does not model.
LogicalResult modelOp(const KernelContext &kernel, Operation *op);

/// Adds a check to each use of a `wgmma`'s sums in `body`, which must have no
/// structured control flow left.
LogicalResult checkUsesOfSums(const KernelContext &kernel, Region &body);

} // namespace mlir::swa::sim

#endif // SWA_LIB_SIMULATOR_MODELCALL_H
