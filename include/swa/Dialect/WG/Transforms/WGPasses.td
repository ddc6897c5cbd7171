#ifndef SWA_DIALECT_WG_TRANSFORMS_WGPASSES_TD
#define SWA_DIALECT_WG_TRANSFORMS_WGPASSES_TD

include "mlir/Pass/PassBase.td"

def OverlapProductsPass : Pass<"wg-overlap-products"> {
  let summary = "Await each product as late as possible";
  let description = [{
    Moves each `wg.await`, with the releases that follow it, down to the first
    use of its result, but past no loop. 
  }];
}

def CheckRingsPass : Pass<"wg-check-rings"> {
  let summary = "Refuse rings that are too short";
  let description = [{
    Fails if a role waits for a buffer while it holds one that the producer
    must refill first. That kernel would never end.
  }];
}

#endif // SWA_DIALECT_WG_TRANSFORMS_WGPASSES_TD
