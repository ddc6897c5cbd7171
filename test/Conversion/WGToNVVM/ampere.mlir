// The Ampere lowering leaves no instruction of Hopper's, and its plan has no
// tensor map.

// DEFINE: %{check} = FileCheck %s --implicit-check-not=wgmma \
// DEFINE:   --implicit-check-not=cp.async.bulk --implicit-check-not=tensor_map \
// DEFINE:   --implicit-check-not=griddepcontrol --implicit-check-not=elect.sync
// RUN: swa-opt %s --swa-lower-to-threads=chip=sm_80 | %{check}
// RUN: swa-opt %s --swa-lower-to-threads=chip=sm_90a | %{check}

// RUN: sed 's/producers = false/take_turns = true, &/' %s \
// RUN:   | not swa-opt --swa-lower-to-threads 2>&1 | FileCheck %s --check-prefix=TURNS
// TURNS: has no 'producers' in its schedule; expected them for fp8 and for 'take_turns'
// RUN: sed 's/blocks = 2/blocks = 3/' %s \
// RUN:   | not swa-opt --swa-lower-to-threads=chip=sm_86 2>&1 | FileCheck %s --check-prefix=ROOM
// ROOM: expected at most the 33024 of sm_86 for each of its 'blocks'
// RUN: sed 's/producers = false, blocks = 2/team = 1/' %s \
// RUN:   | not swa-opt --swa-lower-to-threads=chip=sm_90a 2>&1 | FileCheck %s --check-prefix=ROWS
// ROWS: expected 64 rows of 1 or a multiple of 8 columns

!a = memref<?x64xf16>

// CHECK: wg.launch {{.*}} blocks 2 overlaps false : {{.*}}<pointer of 1 dim 1>
// CHECK: llvm.func
// CHECK: nvvm.mbarrier.test.wait
// CHECK: nvvm.cp.async.shared.global
// CHECK: nvvm.cp.async.mbarrier.arrive
// Each fragment of the right factor serves both slabs of 64 rows.
// CHECK: nvvm.ldmatrix
// CHECK: nvvm.mma.sync
// CHECK-NOT: nvvm.ldmatrix
// CHECK: nvvm.mma.sync
// CHECK: llvm.store {{.*}} : vector<4xi32>, !llvm.ptr<1>
func.func @product(%a: !a, %b: !a, %c: !a, %n: i32) {
  %c0 = arith.constant 0 : i32
  %zeros = arith.constant dense<0.0> : tensor<128x64xf32>
  swa.grid (%i) in (%n) team %member of 1
      attributes {schedule = #swa.schedule<producers = false, blocks = 2>} {
    %lhs = swa.load %a[%i, %c0] box [128, 64] : !a -> tensor<128x64xf16>
    %rhs = swa.load %b[%c0, %c0] box [64, 64] : !a -> tensor<64x64xf16>
    %sums = swa.dot %lhs, %rhs, %zeros
        : tensor<128x64xf16>, tensor<64x64xf16> -> tensor<128x64xf32>
    %result = arith.truncf %sums : tensor<128x64xf32> to tensor<128x64xf16>
    swa.store %result, %c[%i, %c0] box [128, 64] : tensor<128x64xf16>, !a
  }
  return
}
