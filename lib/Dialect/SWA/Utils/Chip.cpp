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

/// Registers come in eights, and a thread has fewer than 256.
static int64_t roundRegisters(int64_t count) {
  return std::min<int64_t>(count / 8 * 8, 248);
}

int64_t Chip::getInitialRegisters(int64_t team) const {
  return roundRegisters(registers / kWarpgroupThreads / (team + 1));
}

Chip::RegisterSplit Chip::splitRegisters(int64_t team) const {
  // Warpgroups can only trade within the total that the block starts with.
  constexpr int64_t kLeastForProducers = 32;
  int64_t total = getInitialRegisters(team) * (team + 1);
  int64_t consumer = roundRegisters((total - kLeastForProducers) / team);
  return {roundRegisters(total - consumer * team), consumer};
}
