// Causal attention over one head, written by hand at the tile level. It is
// right where the queries are as many as the keys.

// RUN: %{verify} %s --sizes=batch=2,q_len=200,kv_len=200

!array = memref<?x?x1x64xf16>
!tile = tensor<64x64xf16>
!sums = tensor<64x64xf32>
!column = tensor<64x1xf32>
!partial = tensor<64x8xf32>

func.func @whole(%q: !array, %k: !array, %v: !array, %out: !array) {
  swa.attention #swa.mask<causal> ins(%q, %k, %v : !array, !array, !array)
      outs(%out : !array)
  return
}

func.func @tiled(%q: !array, %k: !array, %v: !array, %out: !array)
    attributes {swa.reference = @whole} {
  %batchDim = arith.constant 0 : index
  %lengthDim = arith.constant 1 : index
  %c0 = arith.constant 0 : i32
  %c63 = arith.constant 63 : i32
  %c64 = arith.constant 64 : i32
  %0 = memref.dim %q, %batchDim : !array
  %1 = memref.dim %q, %lengthDim : !array
  %batch = arith.index_cast %0 : index to i32
  %length = arith.index_cast %1 : index to i32
  %padded = arith.addi %length, %c63 : i32
  %tiles = arith.divui %padded, %c64 : i32

  swa.grid (%b, %tile) in (%batch, %tiles) team %member of 1 {
    %zero = arith.constant dense<0.0> : !sums
    %noMax = arith.constant dense<0xFF800000> : !column
    %noSum = arith.constant dense<0.0> : !partial
    %begins = arith.constant dense<0> : tensor<64x1xi32>
    %ones = arith.constant dense<1> : tensor<64x1xi32>
    %first = arith.muli %tile, %c64 : i32
    %end = arith.addi %first, %c64 : i32
    %row = swa.row_index : tensor<64x1xi32>
    %pastRow = arith.addi %row, %ones : tensor<64x1xi32>
    %queries = swa.load %q[%b, %first, %c0, %c0] box [1, 64, 1, 64]
        : !array -> !tile

    %state:3 = scf.for %key = %c0 to %end step %c64
        iter_args(%oldMax = %noMax, %oldSum = %noSum, %acc = %zero)
        -> (!column, !partial, !sums) : i32 {
      %keys = swa.load %k[%b, %key, %c0, %c0] box [1, 64, 1, 64]
          : !array -> !tile
      %scores = swa.dot %queries, %keys transposed, %zero
          : !tile, !tile -> !sums
      %lead = arith.subi %first, %key : i32
      %leads = swa.broadcast %lead : i32 -> tensor<64x1xi32>
      %ends = arith.addi %pastRow, %leads : tensor<64x1xi32>
      %masked = swa.mask %scores from (%begins) to (%ends) : !sums
      %weights, %rescale, %max, %sum = swa.softmax_step %masked, %oldMax,
          %oldSum scale 0.125 : !sums, !column, !partial
      %wide = swa.broadcast %rescale : !column -> !sums
      %scaled = arith.mulf %acc, %wide : !sums
      %narrow = arith.truncf %weights : !sums to !tile
      %values = swa.load %v[%b, %key, %c0, %c0] box [1, 64, 1, 64]
          : !array -> !tile
      %next = swa.dot %narrow, %values, %scaled : !tile, !tile -> !sums
      scf.yield %max, %sum, %next : !column, !partial, !sums
    }

    %factor, %lse = swa.softmax_finish %state#0, %state#1 scale 0.125
        : !column, !partial
    %wide = swa.broadcast %factor : !column -> !sums
    %result = arith.mulf %state#2, %wide : !sums
    %narrow = arith.truncf %result : !sums to !tile
    swa.store %narrow, %out[%b, %first, %c0, %c0] box [1, 64, 1, 64]
        : !tile, !array
  }
  return
}
