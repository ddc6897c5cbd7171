// Each member multiplies the transpose of its own columns. The last store is
// guarded for a member that the team does not have, and must not happen.

// RUN: %{agree} arg2 %s

!wide = memref<96x128xbf16>
!rhs = memref<96x64xbf16>
!result = memref<128x64xbf16>

func.func @transposed_slices(%a: !wide, %b: !rhs, %c: !result) {
  %c0 = arith.constant 0 : i32
  %c2 = arith.constant 2 : i32
  %c64 = arith.constant 64 : i32
  %zeros = arith.constant dense<0.0> : tensor<64x64xf32>
  swa.grid () in () team %member of 2 {
    %all = swa.load %a[%c0, %c0] box [96, 128] : !wide -> tensor<96x128xbf16>
    %rhs = swa.load %b[%c0, %c0] box [96, 64] : !rhs -> tensor<96x64xbf16>
    %own = swa.slice %all columns[%member * 64] : tensor<96x128xbf16> -> tensor<96x64xbf16>
    %product = swa.dot %own transposed, %rhs, %zeros
        : tensor<96x64xbf16>, tensor<96x64xbf16> -> tensor<64x64xf32>
    %narrow = arith.truncf %product : tensor<64x64xf32> to tensor<64x64xbf16>
    %row = arith.muli %member, %c64 : i32
    swa.store %narrow, %c[%row, %c0] box [64, 64] : tensor<64x64xbf16>, !result
    %nobody = arith.cmpi eq, %member, %c2 : i32
    scf.if %nobody {
      swa.store %narrow, %c[%c0, %c0] box [64, 64] : tensor<64x64xbf16>, !result
    }
  }
  return
}
