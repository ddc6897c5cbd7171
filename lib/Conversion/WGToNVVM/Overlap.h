//===- Overlap.h - Kernels that start before the previous one ends -*- C++ -*-//
//
// Every kernel lets the next one of its stream start early. Each role of that
// one works out what it can, and waits only before it touches memory that an
// earlier kernel may still be using.
//
//===----------------------------------------------------------------------===//

#ifndef SWA_LIB_CONVERSION_WGTONVVM_OVERLAP_H
#define SWA_LIB_CONVERSION_WGTONVVM_OVERLAP_H

#include "swa/Dialect/WG/IR/WG.h"

namespace mlir::swa {

/// How a kernel overlaps its neighbours in the stream.
struct Overlap {
  /// It waits for the previous kernel only at its own end.
  bool isIndependent = false;
  /// It reads its tables of integers without waiting: the previous kernel leads
  /// it, and writes none.
  bool hasSettledTables = false;
  /// The next kernel relies on this one to have waited, before it starts.
  bool leads = false;
};

DenseMap<SymbolRefAttr, Overlap> findOverlaps(ModuleOp module);

/// Has each role wait for the previous kernel, and the block let the next one
/// start. The builder is where all threads pass, before `roles`.
void buildOverlap(ImplicitLocOpBuilder &b, wg::RolesOp roles, Overlap overlap);

} // namespace mlir::swa

#endif // SWA_LIB_CONVERSION_WGTONVVM_OVERLAP_H
