#ifndef SWA_CPU_PASSES_TD
#define SWA_CPU_PASSES_TD

include "mlir/Pass/PassBase.td"

def WidenDotsPass : Pass<"swa-widen-dots", "::mlir::func::FuncOp"> {
  let summary = "Give each product operands that the CPU can multiply";
  let description = [{
    Extends the 16-bit operands of every `swa.dot` to f32, which is exact. Each
    extension stands where its operand is defined, so a query tile is widened
    once and not once per key tile. An operand that was rounded from f32 is
    used as it was before.
  }];
  let options = [
    Option<"keepBF16", "keep-bf16", "bool", "false",
           "Keep bf16 products of even depth, which AVX-512 BF16 can sum">
  ];
  let dependentDialects = ["::mlir::arith::ArithDialect"];
}

def ConvertTilesToVectorPass
    : Pass<"swa-convert-tiles-to-vector", "::mlir::func::FuncOp"> {
  let summary = "Turn tiles into buffers and loops over machine vectors";
  let description = [{
    Expects tile-level IR without softmax ops, after `swa-widen-dots`.
    Afterwards no tile is left, and `swa.grid` is the only `swa` op.

    A computed tile is stored by columns, so each vector lane works on one row
    and no lane ever needs another. Chains of elementwise ops share one loop, a
    product keeps a block of its sums in registers, and a tile that a loop
    carries alternates between two buffers.

    Refuses tiles that cross a function's boundary, constants that are not
    splats, and ops on tiles that are neither `swa` ops nor elementwise.
  }];
  let options = [
    Option<"lanes", "lanes", "unsigned", "16",
           "f32 lanes of a vector register: 4, 8 or 16">,
    Option<"registers", "registers", "unsigned", "32",
           "Number of vector registers: 16 or 32">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect",
    "::mlir::scf::SCFDialect", "::mlir::vector::VectorDialect",
    "::mlir::x86vector::X86VectorDialect"
  ];
}

def ExpandCPUMathPass : Pass<"swa-expand-cpu-math", "::mlir::func::FuncOp"> {
  let summary = "Expand what would become a library call for each element";
  let description = [{
    Rewrites `math.exp2`, `math.log2` and `math.tanh` on f32 as polynomials,
    and conversions from fp8 and to bf16 as integer arithmetic. `math.exp2` is
    exact for integers, passes NaN on, and gives zero below -126.
  }];
  let options = [
    Option<"keepBF16", "keep-bf16", "bool", "false",
           "Keep truncation to bf16, for a CPU that has the instruction">
  ];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::math::MathDialect",
    "::mlir::vector::VectorDialect"
  ];
}

def PlanScratchPass : Pass<"swa-plan-scratch", "::mlir::func::FuncOp"> {
  let summary = "Pack the buffers of each grid point into one allocation";
  let description = [{
    Replaces every `memref.alloca` by a view of one array of bytes, which is
    allocated at the start of the enclosing `swa.grid`, or else of the function.
    Buffers that are not live together share memory, and so cache lines.

    Refuses dynamic shapes, a buffer that outlives its block, and more than
    256 KiB outside a grid, since that memory is on the caller's stack.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::memref::MemRefDialect"
  ];
}

def ConvertGridToThreadsPass
    : Pass<"swa-convert-grid-to-threads", "::mlir::ModuleOp"> {
  let summary = "Run each grid on the pool of host threads";
  let description = [{
    Expects grids without tiles. Moves the body of each `swa.grid` to a function
    of its captured values, the number of a point and the running thread's
    scratch memory, and calls `swaRunGrid` on it. Each member of a team counts
    as a point. The allocation that `swa-plan-scratch` made becomes the scratch
    memory.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect"
  ];
}

def AddEntryPointsPass : Pass<"swa-add-entry-points", "::mlir::ModuleOp"> {
  let summary = "Make functions callable with an array of `SwaArgument`";
  let description = [{
    Gives each public function `@f` a wrapper `@swa.entry.f` that takes a
    pointer to its arguments. Every function with a body becomes private, under
    a name that cannot hide a function of the C library.

    Refuses a public function with results, or with an argument that is not a
    strided memref of rank 5 or less, an integer, an `index` or an `f32`.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::func::FuncDialect",
    "::mlir::LLVM::LLVMDialect"
  ];
}

#endif // SWA_CPU_PASSES_TD
