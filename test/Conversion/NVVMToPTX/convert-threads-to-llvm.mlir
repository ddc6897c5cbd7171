// RUN: swa-opt %s --pass-pipeline='builtin.module(gpu.module(swa-convert-threads-to-llvm))' | FileCheck %s

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @sums_are_tied
  // CHECK: llvm.inline_asm has_side_effects
  // CHECK-SAME: m64n8k16.f32.bf16.bf16 {$0, $1, $2, $3}, {$4, $5, $6, $7}, $8, 1, 1, 1, 1;
  // CHECK-SAME: "=f,=f,=f,=f,r,r,r,r,l,0,1,2,3,~{memory}"
  llvm.func @sums_are_tied(%a: vector<4xi32>, %b: i64, %acc: vector<4xf32>) -> vector<4xf32> {
    %d = nvx.wgmma bf16 %a, %b, %acc {b_n_major} : vector<4xi32> -> vector<4xf32>
    llvm.return %d : vector<4xf32>
  }

  // CHECK-LABEL: llvm.func @bare_product_reads_no_sums
  // CHECK: m64n8k16.f32.f16.f16 {$0, $1, $2, $3}, $4, $5, 0, 1, 1, 0, 0;", "=f,=f,=f,=f,l,l,~{memory}"
  llvm.func @bare_product_reads_no_sums(%a: i64, %b: i64) -> vector<4xf32> {
    %d = nvx.wgmma f16 %a, %b : i64 -> vector<4xf32>
    llvm.return %d : vector<4xf32>
  }

  // CHECK-LABEL: llvm.func @no_libdevice
  // CHECK-COUNT-2: "llvm.nvvm.ex2.approx.ftz.f32"
  // CHECK: llvm.intr.tanh{{.*}}afn
  llvm.func @no_libdevice(%x: vector<2xf32>) -> vector<2xf32> {
    %y = math.exp2 %x : vector<2xf32>
    %z = math.tanh %y : vector<2xf32>
    llvm.return %z : vector<2xf32>
  }
}
