//===- Chip.cpp - What each supported GPU offers --------------------------===//

#include "swa/Dialect/SWA/Utils/Chip.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::swa;

static constexpr Chip kChips[] = {
    {"sm_90a", "+ptx83", /*multiprocessors=*/132, /*sharedBytes=*/232448,
     /*registers=*/65536},
};

FailureOr<Chip> Chip::get(StringRef name, Location loc) {
  for (const Chip &chip : kChips)
    if (chip.name == name)
      return chip;
  InFlightDiagnostic error = emitError(loc)
                             << "chip is '" << name << "'; expected ";
  llvm::interleaveComma(kChips, error, [&](const Chip &chip) {
    error << "'" << chip.name << "'";
  });
  return error;
}

Chip::RegisterSplit Chip::splitRegisters(int64_t team) const {
  // Registers come in eights. A block starts with an equal share for each
  // thread, and its warpgroups can only trade within that total.
  constexpr int64_t kLeast = 32, kMost = 248;
  auto roundDown = [&](int64_t count) {
    return std::min(count / 8 * 8, kMost);
  };
  int64_t total =
      roundDown(registers / kWarpgroupThreads / (team + 1)) * (team + 1);
  int64_t consumer = roundDown((total - kLeast) / team);
  return {roundDown(total - consumer * team), consumer};
}
