//===- Options.h - Settings of the simulator --------------------*- C++ -*-===//

#ifndef SWA_SIMULATOR_OPTIONS_H
#define SWA_SIMULATOR_OPTIONS_H

#include <cstdint>

namespace mlir::swa {

/// When asynchronous copies complete. The two modes also run warps and lanes
/// in opposite orders. A correct kernel gives the same bits in both.
enum class Completion : uint8_t {
  Late,  ///< Only when the kernel cannot go on without them.
  Early, ///< As they are issued.
};

struct SimulatorOptions {
  Completion completion = Completion::Late;
  /// Few, so that the blocks of a persistent grid take several tiles each even
  /// on small inputs.
  unsigned multiprocessors = 4;
};

} // namespace mlir::swa

#endif // SWA_SIMULATOR_OPTIONS_H
