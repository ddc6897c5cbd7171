!reals = memref<?xf32>
!t = tensor<256x1xf32>

func.func @functions(%x: !reals, %exp2: !reals, %log2: !reals, %tanh: !reals,
                     %bf16: !reals, %f16: !reals, %tiles: i32) {
  %c256 = arith.constant 256 : i32
  swa.grid (%tile) in (%tiles) team %member of 1 {
    %i = arith.muli %tile, %c256 : i32
    %0 = swa.load %x[%i] box [256] : !reals -> !t
    %1 = math.exp2 %0 : !t
    swa.store %1, %exp2[%i] box [256] : !t, !reals
    %2 = math.log2 %0 : !t
    swa.store %2, %log2[%i] box [256] : !t, !reals
    %3 = math.tanh %0 : !t
    swa.store %3, %tanh[%i] box [256] : !t, !reals
    %4 = arith.truncf %0 : !t to tensor<256x1xbf16>
    %5 = arith.extf %4 : tensor<256x1xbf16> to !t
    swa.store %5, %bf16[%i] box [256] : !t, !reals
    %6 = arith.truncf %0 : !t to tensor<256x1xf16>
    %7 = arith.extf %6 : tensor<256x1xf16> to !t
    swa.store %7, %f16[%i] box [256] : !t, !reals
  }
  return
}

// The value of each byte.
func.func @fp8(%e5m2: !reals, %e4m3: !reals) {
  %c0 = arith.constant 0 : i32
  %row = swa.row_index : tensor<256x1xi32>
  %byte = arith.trunci %row : tensor<256x1xi32> to tensor<256x1xi8>
  %0 = arith.bitcast %byte : tensor<256x1xi8> to tensor<256x1xf8E5M2>
  %1 = arith.extf %0 : tensor<256x1xf8E5M2> to !t
  swa.store %1, %e5m2[%c0] box [256] : !t, !reals
  %2 = arith.bitcast %byte : tensor<256x1xi8> to tensor<256x1xf8E4M3FN>
  %3 = arith.extf %2 : tensor<256x1xf8E4M3FN> to !t
  swa.store %3, %e4m3[%c0] box [256] : !t, !reals
  return
}
