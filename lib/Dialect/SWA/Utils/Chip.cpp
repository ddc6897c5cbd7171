//===- Chip.cpp - What each supported GPU offers --------------------------===//

#include "swa/Dialect/SWA/Utils/Chip.h"

#include "mlir/IR/Diagnostics.h"

using namespace mlir;
using namespace mlir::swa;

// Name, capability, PTX, multiprocessors, shared bytes, registers.
static constexpr Chip kChips[] = {
    {"sm_80", 80, "+ptx83", 108, 166912, 65536},   // A100
    {"sm_86", 86, "+ptx83", 82, 101376, 65536},    // RTX 3090
    {"sm_89", 89, "+ptx83", 128, 101376, 65536},   // RTX 4090
    {"sm_90a", 90, "+ptx83", 132, 232448, 65536},  // H100
    {"sm_100", 100, "+ptx86", 148, 232448, 65536}, // B200
    {"sm_120", 120, "+ptx87", 170, 101376, 65536}, // RTX 5090
};

std::vector<Chip> Chip::listFor(int64_t capability) {
  // A device that has no row of its own, such as 8.7 or 10.3, has at least what
  // the row before it has.
  std::vector<Chip> chips;
  for (const Chip &chip : kChips)
    if (chip.isHopper() ? chip.capability == capability
                        : chip.capability <= capability)
      chips.push_back(chip);
  if (!chips.empty())
    llvm::erase_if(chips, [most = chips.back().sharedBytes](const Chip &chip) {
      return chip.sharedBytes > most;
    });
  return chips;
}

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

int64_t Chip::getSharedBytes(int64_t blocks) const {
  // The driver takes some for each block, and hands out whole pages.
  constexpr int64_t kReserved = 1024, kPage = 128;
  return (sharedBytes + kReserved) / blocks / kPage * kPage - kReserved;
}

/// Registers come in eights, and a thread has fewer than 256.
static int64_t roundRegisters(int64_t count) {
  return std::min<int64_t>(count / 8 * 8, 248);
}

int64_t Chip::getRegisters(int64_t warpgroups) const {
  return roundRegisters(registers / kWarpgroupThreads / warpgroups);
}

int64_t Chip::getInitialRegisters(int64_t team, int64_t helpers,
                                  int64_t blocks) const {
  return getRegisters((team + helpers) * blocks);
}

int64_t Chip::getWidestProduct(int64_t team, int64_t helpers,
                               int64_t blocks) const {
  constexpr int64_t kBesideSums = 30;
  return 2 * (getInitialRegisters(team, helpers, blocks) - kBesideSums);
}

Chip::RegisterSplit Chip::splitRegisters(int64_t team, int64_t helpers,
                                         int64_t blocks) const {
  // Warpgroups can only trade within the total that the block starts with.
  int64_t leastForProducers = helpers > 1 ? 48 : blocks > 1 ? 40 : 32;
  int64_t total = getInitialRegisters(team, helpers, blocks) * (team + helpers);
  int64_t consumer =
      roundRegisters((total - leastForProducers * helpers) / team);
  return {roundRegisters((total - consumer * team) / helpers), consumer};
}
