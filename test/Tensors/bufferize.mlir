// RUN: swa-opt %s --split-input-file --swa-bufferize | FileCheck %s
// RUN: swa-opt %s --split-input-file --swa-bufferize=results-to-arguments \
// RUN:   | FileCheck %s --check-prefix=APPEND

!t = tensor<1x4x2x8xf16>
!lse = tensor<1x2x4xf32>

// CHECK-LABEL: func.func @in_place
// CHECK-SAME: (%[[X:.+]]: memref<1x4x2x8xf16>, %[[OUT:.+]]: memref<1x4x2x8xf16>, %[[LSE:.+]]: memref<1x2x4xf32>) {
// CHECK-NEXT: swa.attention #swa.mask<causal> ins(%[[X]], {{.*}} outs(%[[OUT]] : {{.*}} lse(%[[LSE]] : {{.*}} {kept, scale =
// CHECK-NEXT: return
func.func @in_place(%x: !t, %out: !t, %lse: !lse) -> (!t, !lse) {
  %0:2 = swa.attention #swa.mask<causal> ins(%x, %x, %x : !t, !t, !t)
      outs(%out : !t) lse(%lse : !lse) {kept, scale = 2.0} -> !t, !lse
  return %0#0, %0#1 : !t, !lse
}

// The op would overwrite keys that it has yet to read. It needs a new buffer,
// but not a copy of the old contents.
// CHECK-LABEL: func.func @output_is_an_input
// CHECK-NEXT: %[[NEW:.+]] = memref.alloc()
// CHECK-NEXT: swa.attention {{.*}} outs(%[[NEW]]
// CHECK-NEXT: return %[[NEW]]
// APPEND-LABEL: func.func @output_is_an_input
// APPEND-SAME: (%{{.+}}: memref<1x4x2x8xf16>, %[[OUT:.+]]: memref<1x4x2x8xf16>) {
// APPEND-NEXT: swa.attention {{.*}} outs(%[[OUT]]
func.func @output_is_an_input(%x: !t) -> !t {
  %0 = swa.attention #swa.mask<> ins(%x, %x, %x : !t, !t, !t) outs(%x : !t) -> !t
  return %0 : !t
}

// CHECK-LABEL: func.func @temporary_is_freed
// CHECK: %[[NEW:.+]] = memref.alloc()
// CHECK-COUNT-2: swa.attention
// CHECK-NEXT: memref.dealloc %[[NEW]]
func.func @temporary_is_freed(%x: !t, %out: !t) -> !t {
  %0 = tensor.empty() : !t
  %1 = swa.attention #swa.mask<> ins(%x, %x, %x : !t, !t, !t) outs(%0 : !t) -> !t
  %2 = swa.attention #swa.mask<> ins(%1, %x, %x : !t, !t, !t) outs(%out : !t) -> !t
  return %2 : !t
}

// -----

// CHECK-LABEL: func.func @tiles_stay
// CHECK-NEXT: swa.row_index : tensor<4x1xi32>
func.func @tiles_stay() -> tensor<4x1xi32> {
  %0 = swa.row_index : tensor<4x1xi32>
  return %0 : tensor<4x1xi32>
}
