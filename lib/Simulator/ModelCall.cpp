//===- ModelCall.cpp - Calls from a kernel into the model -----------------===//

#include "ModelCall.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::swa::sim;

static constexpr unsigned kSlotAlignment = 8;

static std::string formatLocation(Location loc) {
  auto position = loc->findInstanceOf<FileLineColLoc>();
  if (!position)
    return "<unknown>";
  return llvm::formatv("{0}:{1}:{2}", position.getFilename().getValue(),
                       position.getLine(), position.getColumn());
}

unsigned ModelCall::getBytes(Type type) const {
  // The data layout rounds vectors up to a power of two; loads do not.
  if (auto vector = dyn_cast<VectorType>(type))
    return llvm::divideCeil(
        vector.getNumElements() *
            DataLayout().getTypeSizeInBits(vector.getElementType()),
        8);
  return DataLayout().getTypeSize(type);
}

unsigned ModelCall::allocate(unsigned bytes) {
  unsigned offset = llvm::alignTo(frameBytes, kSlotAlignment);
  frameBytes = offset + bytes;
  return offset;
}

Value ModelCall::getAddress(unsigned offset) {
  if (offset == 0)
    return kernel.frame;
  return LLVM::GEPOp::create(builder, op->getLoc(), kernel.frame.getType(),
                             builder.getI8Type(), kernel.frame,
                             LLVM::GEPArg(static_cast<int32_t>(offset)));
}

unsigned ModelCall::store(ValueRange values) {
  unsigned first = allocate(0);
  for (Value value : values) {
    LLVM::StoreOp::create(builder, op->getLoc(), value, getAddress(frameBytes),
                          /*alignment=*/1);
    frameBytes += getBytes(value.getType());
  }
  return first;
}

Slot<uint32_t> ModelCall::passOr(Value value, uint32_t fallback) {
  if (!value)
    value = LLVM::ConstantOp::create(builder, op->getLoc(),
                                     builder.getI32Type(), fallback);
  return pass<uint32_t>(value);
}

void ModelCall::onlyIf(Value predicate) {
  if (predicate)
    guard = pass<uint8_t>(predicate);
}

FailureOr<SmallVector<Value>> ModelCall::emit(Semantics semantics) {
  if (frameBytes > Thread::kFrameBytes)
    return op->emitOpError()
           << "moves " << frameBytes << " bytes per thread; the simulator "
           << "allows " << Thread::kFrameBytes;
  if (guard)
    semantics = [guard = *guard,
                 guarded = std::move(semantics)](Thread &thread) {
      if (thread[guard] & 1)
        guarded(thread);
    };
  Location loc = op->getLoc();
  kernel.instructions.push_back({op->getName().getStringRef().str(),
                                 formatLocation(loc), std::move(semantics)});

  Value instruction = LLVM::ConstantOp::create(
      builder, loc, builder.getI64Type(),
      reinterpret_cast<int64_t>(&kernel.instructions.back()));
  LLVM::CallOp::create(builder, loc, TypeRange{}, kStepSymbol,
                       ValueRange{kernel.thread, instruction});
  return llvm::map_to_vector(results, [&](auto result) -> Value {
    return LLVM::LoadOp::create(builder, loc, result.first,
                                getAddress(result.second), /*alignment=*/1);
  });
}
