// RUN: swa-opt %s --swa-distribute-threads --canonicalize --split-input-file --verify-diagnostics | FileCheck %s

!array = memref<?x128xbf16>
!ring = !wg.ring<tensor<64x128xbf16>>
!buffer = !wg.buffer<tensor<64x128xbf16> of 64>
!future = !wg.future<tensor<64x64xf32>>

// Three buffers of 16 KiB, two barriers for each, and the producer's own. A row
// of 256 bytes moves as two panels.
// CHECK-LABEL: func.func @host
// CHECK:         plan = #wg.plan<threads 384 shared_bytes 49208 : <integer of 1>, <tensor_map of 0 box [64, 64] swizzle 128>>
func.func @host(%a: !array, %i: i32) {
  wg.launch @kernels::@ring_and_products(%a, %i : !array, i32)
  return
}

gpu.module @kernels {
  // CHECK-LABEL: llvm.func @ring_and_products(%{{.+}}: i64, %{{.+}}: !llvm.ptr {{.*}}nvvm.grid_constant
  // CHECK-DAG:     %[[BYTES:.+]] = arith.constant 16384 : i32
  // CHECK-DAG:     %[[WARPS:.+]] = arith.constant 8 : i32
  // CHECK:         nvvm.mbarrier.init %{{.+}}, %[[WARPS]]
  // CHECK:         nvvm.barrier0
  // CHECK:         nvvm.setmaxregister increase 232
  // CHECK:         nvvm.mbarrier.try_wait.parity
  // CHECK-COUNT-8: nvx.wgmma bf16
  // CHECK:         nvvm.wgmma.commit.group
  // CHECK-COUNT-8: nvx.wgmma bf16
  // CHECK:         nvvm.wgmma.commit.group
  // CHECK:         nvvm.wgmma.wait.group.sync.aligned 1
  // CHECK:         nvvm.wgmma.wait.group.sync.aligned 0
  // CHECK:         nvvm.mbarrier.arrive
  // CHECK:         nvvm.setmaxregister decrease 40
  // CHECK:         nvvm.mbarrier.try_wait.parity
  // CHECK:         nvvm.griddepcontrol wait
  // CHECK:         nvvm.mbarrier.expect_tx %{{.+}}, %[[BYTES]]
  // CHECK-COUNT-2: nvvm.cp.async.bulk.tensor.shared.cluster.global
  // CHECK:         nvvm.mbarrier.arrive
  gpu.func @ring_and_products(%a: !array, %i: i32) kernel {
    %ring = wg.ring stages 3 : !ring
    wg.roles producers {
      %buffer = wg.acquire %ring : !ring
      wg.copy %a[%i, %i] box [64, 128] into %buffer at 0 : !array, !buffer
      wg.publish %buffer : !buffer
    } consumers 2 {
      %buffer = wg.receive %ring : !ring -> !buffer
      wg.wait %buffer : !buffer
      %first = wg.mma %buffer, %buffer transposed : !buffer, !buffer -> !future
      %second = wg.mma %buffer, %buffer transposed : !buffer, !buffer -> !future
      %x = wg.await %first : !future
      %y = wg.await %second : !future
      wg.release %buffer : !buffer
    }
    gpu.return
  }

  // Only the last step, from eight columns to one, crosses threads.
  // CHECK-LABEL: llvm.func @row_maximum
  // CHECK:         arith.maxnumf %{{.+}}, %{{.+}} : vector<4xf32>
  // CHECK-COUNT-4: nvvm.shfl.sync bfly
  // CHECK-NOT:     nvvm.shfl.sync
  // CHECK:         llvm.return
  gpu.func @row_maximum(%a: memref<64x16xf32>, %out: memref<64xf32>, %i: i32) kernel {
    wg.roles producers {} consumers 1 {
      %tile = swa.load %a[%i, %i] box [64, 16] : memref<64x16xf32> -> tensor<64x16xf32>
      %max = swa.reduce max %tile : tensor<64x16xf32> -> tensor<64x1xf32>
      swa.store %max, %out[%i] box [64] : tensor<64x1xf32>, memref<64xf32>
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{bytes of shared memory; expected at most the 232448 of sm_90a}}
  gpu.func @too_many_stages() kernel {
    %ring = wg.ring stages 8 : !wg.ring<tensor<128x128xf16>>
    wg.roles producers {} consumers 1 {}
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{expected a kernel that ends in 'wg.roles'}}
  gpu.func @no_roles() kernel {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{takes 'f64'; expected a strided memref, an integer, an index or f32}}
  gpu.func @double_argument(%x: f64) kernel {
    wg.roles producers {} consumers 1 {}
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @short_tile() kernel {
    wg.roles producers {} consumers 1 {
      // expected-error @below {{a tile in registers is 'tensor<32x1xi32>'; expected 64 rows}}
      %rows = swa.row_index : tensor<32x1xi32>
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @load_outside_roles(%a: memref<i32>) kernel {
    // expected-error @below {{is outside the roles; expected only rings and arithmetic there}}
    %x = memref.load %a[] : memref<i32>
    wg.roles producers {} consumers 1 {}
    gpu.return
  }
}

// -----

!rhs = !wg.buffer<tensor<64x256xf16> of 64>
!future = !wg.future<tensor<64x256xf32>>
gpu.module @kernels {
  gpu.func @product_too_wide_for_team() kernel {
    %ring = wg.ring stages 1 : !wg.ring<tensor<64x256xf16>>
    wg.roles producers {
      %buffer = wg.acquire %ring : !wg.ring<tensor<64x256xf16>>
    } consumers 4 {
      %ones = arith.constant dense<1.0> : tensor<64x64xf16>
      %rhs = wg.receive %ring : !wg.ring<tensor<64x256xf16>> -> !rhs
      // expected-error @below {{has 256 columns; expected at most 132, for the registers of a 'team' of 4}}
      %future = wg.mma %ones, %rhs : tensor<64x64xf16>, !rhs -> !future
      %sums = wg.await %future : !future
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @product_of_lanes(%n: index) kernel {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %one = arith.constant 1 : i32
    wg.roles producers {} consumers 1 {
      // expected-error @below {{no reduction but sums and minima of 'i32'}}
      %all = scf.parallel (%i) = (%c0) to (%n) step (%c1) init (%one) -> i32 {
        scf.reduce(%one : i32) {
        ^bb0(%x: i32, %y: i32):
          %z = arith.muli %x, %y : i32
          scf.reduce.return %z : i32
        }
      }
    }
    gpu.return
  }
}
