// A matrix product written by hand at the warpgroup level, below the tiles. Each
// block computes 128 by 128 elements at a time: one warp loads, and two
// warpgroups multiply 64 rows each.
//
//   swa-run examples/matmul.mlir --target=sim --verify

!lhs = memref<512x320xbf16>
!rhs = memref<320x256xbf16>
!out = memref<512x256xf32>

!lhs_ring = !wg.ring<tensor<128x64xbf16>>
!lhs_buffer = !wg.buffer<tensor<128x64xbf16> of 128>
!lhs_half = !wg.buffer<tensor<64x64xbf16> of 128>
!rhs_ring = !wg.ring<tensor<64x128xbf16>>
!rhs_buffer = !wg.buffer<tensor<64x128xbf16> of 64>
!sums = tensor<64x128xf32>

func.func private @meaning(%a: !lhs, %b: !rhs, %c: !out) {
  linalg.matmul ins(%a, %b : !lhs, !rhs) outs(%c : !out)
  return
}

func.func @matmul(%a: !lhs, %b: !rhs, %c: !out)
    attributes {swa.reference = @meaning} {
  wg.launch @kernels::@matmul(%a, %b, %c : !lhs, !rhs, !out)
  return
}

gpu.module @kernels {
  gpu.func @matmul(%a: !lhs, %b: !rhs, %c: !out) kernel {
    %c0 = arith.constant 0 : i32
    %c2 = arith.constant 2 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %terms = arith.constant 320 : i32
    %tiles = arith.constant 8 : i32
    %block_index = gpu.block_id x
    %blocks_index = gpu.grid_dim x
    %block = arith.index_cast %block_index : index to i32
    %blocks = arith.index_cast %blocks_index : index to i32
    %lhs_ring = wg.ring stages 3 : !lhs_ring
    %rhs_ring = wg.ring stages 3 : !rhs_ring

    wg.roles producers {
      scf.for %tile = %block to %tiles step %blocks : i32 {
        %i = arith.divui %tile, %c2 : i32
        %j = arith.remui %tile, %c2 : i32
        %row = arith.muli %i, %c128 : i32
        %column = arith.muli %j, %c128 : i32
        scf.for %term = %c0 to %terms step %c64 : i32 {
          %lhs = wg.acquire %lhs_ring : !lhs_ring
          wg.copy %a[%row, %term] box [128, 64] into %lhs at 0 : !lhs, !lhs_buffer
          wg.publish %lhs : !lhs_buffer
          %rhs = wg.acquire %rhs_ring : !rhs_ring
          wg.copy %b[%term, %column] box [64, 128] into %rhs at 0 : !rhs, !rhs_buffer
          wg.publish %rhs : !rhs_buffer
        }
      }
    } consumers 2 {
      %member = wg.member
      %zeros = arith.constant dense<0.0> : !sums
      scf.for %tile = %block to %tiles step %blocks : i32 {
        %product = scf.for %term = %c0 to %terms step %c64
            iter_args(%sums = %zeros) -> !sums : i32 {
          %lhs = wg.receive %lhs_ring : !lhs_ring -> !lhs_buffer
          %rhs = wg.receive %rhs_ring : !rhs_ring -> !rhs_buffer
          %half = wg.slice %lhs[%member * 64] : !lhs_buffer -> !lhs_half
          wg.wait %lhs : !lhs_buffer
          wg.wait %rhs : !rhs_buffer
          %future = wg.mma %half, %rhs, %sums
              : !lhs_half, !rhs_buffer -> !wg.future<!sums>
          %next = wg.await %future : !wg.future<!sums>
          wg.release %lhs : !lhs_buffer
          wg.release %rhs : !rhs_buffer
          scf.yield %next : !sums
        }
        %i = arith.divui %tile, %c2 : i32
        %j = arith.remui %tile, %c2 : i32
        %team_row = arith.muli %i, %c128 : i32
        %offset = arith.muli %member, %c64 : i32
        %row = arith.addi %team_row, %offset : i32
        %column = arith.muli %j, %c128 : i32
        swa.store %product, %c[%row, %column] box [64, 128] : !sums, !out
      }
    }
    gpu.return
  }
}
