#ifndef SWA_CONVERSION_HOST_HOSTPASSES_TD
#define SWA_CONVERSION_HOST_HOSTPASSES_TD

include "mlir/Pass/PassBase.td"

def OutlineLaunchesPass : Pass<"swa-outline-launches", "::mlir::ModuleOp"> {
  let summary = "Part the GPU's work from the host's";
  let description = [{
    Expects memrefs. Moves each run of whole ops, grids and launches into a
    private *launcher* function, and leaves a call. Only arithmetic, views and
    allocations may stand between the ops of one run. Equal runs, such as the
    layers of a model, share a launcher and so their kernels.

    A launcher's `swa.signature` holds, in the bytes of an artifact, which sizes
    must agree and which arrays are written. Lower levels no longer show that.
  }];
  let dependentDialects = ["::mlir::func::FuncDialect"];
}

def ConvertLaunchesToCallsPass
    : Pass<"swa-convert-launches-to-calls", "::mlir::ModuleOp"> {
  let summary = "Launch kernels through the runtime library";
  let description = [{
    Expects `swa-outline-launches`, and then the lowering to PTX. The PTX and
    each launcher's plan become constants, and the launcher becomes a call of
    `swaRunKernels`. No `gpu` or `wg` op is left. Refuses a launch that is not in
    a launcher.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::arith::ArithDialect"
  ];
}

#endif // SWA_CONVERSION_HOST_HOSTPASSES_TD
