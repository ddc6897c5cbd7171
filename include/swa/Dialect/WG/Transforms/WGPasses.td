#ifndef SWA_DIALECT_WG_TRANSFORMS_WGPASSES_TD
#define SWA_DIALECT_WG_TRANSFORMS_WGPASSES_TD

include "mlir/Pass/PassBase.td"

def OverlapProductsPass : Pass<"wg-overlap-products"> {
  let summary = "Await each product as late as possible";
  let description = [{
    Moves each `wg.await`, with the releases that follow it, down to the first
    use of its result, but past no loop. A product whose result is only the
    addend of the next keeps its buffers until that one ends, so that nothing
    has to wait between the two. 
  }];
}

def AdvanceCopiesPass : Pass<"wg-advance-copies"> {
  let summary = "Start the consumers' own copies as early as their rings allow";
  let description = [{
    Expects consumers that fill each buffer just before they receive it, which
    leaves them waiting for memory. Afterwards a loop's step starts the copies
    of the next step, and every copy follows the release that makes room for it.
    Kernels with producers stay as they are.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect"
  ];
}

def CheckRingsPass : Pass<"wg-check-rings"> {
  let summary = "Refuse rings that are too short";
  let description = [{
    Fails if a role waits for a buffer while it holds one that the producer
    must refill first. That kernel would never end.
  }];
}

#endif // SWA_DIALECT_WG_TRANSFORMS_WGPASSES_TD
