#ifndef SWA_CONVERSION_GPU_GPUPASSES_TD
#define SWA_CONVERSION_GPU_GPUPASSES_TD

include "mlir/Pass/PassBase.td"

defvar SWA_ChipOption =
    Option<"chip", "chip", "std::string", [{"sm_90a"}], "The GPU to compile for">;

def OutlineGridsPass : Pass<"swa-outline-grids", "::mlir::ModuleOp"> {
  let summary = "Move each grid into a kernel";
  let description = [{
    Replaces each `swa.grid` of a host function with a `wg.launch` of a new
    `gpu.func`. The arithmetic that the grid needs moves with it, so the launch
    passes only arrays and the function's own scalars.
  }];
  let dependentDialects = ["::mlir::gpu::GPUDialect", "::mlir::wg::WGDialect"];
}

def AssignRolesPass : Pass<"swa-assign-roles"> {
  let summary = "Lower a kernel's grid to producers and consumers";
  let description = [{
    Expects outlined grids without softmax ops. Each block
    loops over its share of the grid. Producers load the factors of products
    into rings, and one consumer warpgroup for each member of the team does all
    else. Every product is awaited at once, and with `take_turns` the members
    start theirs in turn. Fails if control flow around a load
    or a product depends on the member, or if the right factor of a product is
    not a loaded tile.

    Under a schedule without `producers`, the consumers copy each tile just
    before they receive it.
  }];
  let options = [SWA_ChipOption];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::scf::SCFDialect",
    "::mlir::wg::WGDialect"
  ];
}

def DistributeThreadsPass : Pass<"swa-distribute-threads", "::mlir::ModuleOp"> {
  let summary = "Lower warpgroups to the program of one thread";
  let description = [{
    Turns each `gpu.func` into an `llvm.func` of `nvvm` and `nvx` ops, and gives
    its launches their plan. A tile becomes the vector that one thread holds of
    it, and a ring becomes shared memory with two barriers for each buffer.
    Fails if the kernel needs more shared memory than the chip has.

    Copies and products become TMA and `wgmma` on Hopper. They become
    `cp.async`, `ldmatrix` and `mma.sync` on the other chips, and in a kernel
    that has no producers or multiplies f32.
  }];
  let options = [SWA_ChipOption];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::arith::ArithDialect", "::mlir::nvx::NVXDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect"
  ];
}

def ConvertThreadsToLLVMPass
    : Pass<"swa-convert-threads-to-llvm", "::mlir::gpu::GPUModuleOp"> {
  let summary = "Lower thread-level IR to the llvm and nvvm dialects";
  let description = [{
    `nvx` ops become inline assembly, and `exp2`, `log2`, `tanh` and division
    become the hardware's approximations, so nothing calls `libdevice`.
  }];
  let dependentDialects = [
    "::mlir::LLVM::LLVMDialect", "::mlir::NVVM::NVVMDialect",
    "::mlir::cf::ControlFlowDialect", "::mlir::vector::VectorDialect"
  ];
}

def EmitPTXPass : Pass<"swa-emit-ptx", "::mlir::ModuleOp"> {
  let summary = "Replace each module of kernels with its PTX";
  let description = [{
    Expects only the `llvm` and `nvvm` dialects in a `gpu.module`, and leaves a
    `gpu.binary` of the same name.
  }];
  let options = [SWA_ChipOption];
  let dependentDialects = ["::mlir::NVVM::NVVMDialect"];
}

#endif // SWA_CONVERSION_GPU_GPUPASSES_TD
