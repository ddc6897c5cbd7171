// The pipeline leaves only the llvm dialect, and its output parses back.

// RUN: swa-opt %{examples}/streaming.mlir --swa-lower-to-cpu=bf16 | swa-opt --mlir-print-op-generic \
// RUN:   | FileCheck %s --check-prefixes=CHECK,BF16 --implicit-check-not='{{"(arith|builtin.unreal|cf|func|math|memref|scf|vector)}}'
// RUN: swa-opt %{examples}/streaming.mlir --swa-lower-to-cpu="lanes=8 registers=16" \
// RUN:   | FileCheck %s --check-prefixes=CHECK,NARROW --implicit-check-not=dpbf16ps

// CHECK: swaRunGrid
// BF16: llvm.x86.avx512bf16.dpbf16ps.512
// NARROW: llvm.intr.fmuladd({{.*}}) -> vector<8xf32>
// CHECK: swa.entry.streaming
