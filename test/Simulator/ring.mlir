// A correct pipeline runs in both modes. Each edit of it below makes one
// mistake, which must be reported at the op that suffers from it.
//
// A producer warp loads four 64 x 16 tiles of `x` through two buffers. A
// warpgroup sums `tile * transpose(tile[0:8])` over them, stages the sums in
// shared memory, and stores them with TMA.

// DEFINE: %{run} = swa-run - --target=sim
// DEFINE: %{late} = %{run} --sim-completion=late 2>&1
// DEFINE: %{early} = %{run} --sim-completion=early 2>&1
// RUN: %{late} < %s
// RUN: %{early} < %s

// Races are found whether or not they strike, so in both modes.
// RUN: sed 's/^ *nvvm.mbarrier.try_wait.parity .full.*//' %s > %t
// RUN: not %{late} < %t | FileCheck %s --check-prefix=NO-FULL-WAIT
// RUN: not %{early} < %t | FileCheck %s --check-prefix=NO-FULL-WAIT
// RUN: sed 's/^ *nvvm.mbarrier.try_wait.parity .empty.*//' %s | not %{late} | FileCheck %s --check-prefix=NO-EMPTY-WAIT
// RUN: sed 's/^ *nvvm.barrier id.*//' %s > %t
// RUN: not %{late} < %t | FileCheck %s --check-prefix=NO-BARRIER
// RUN: not %{early} < %t | FileCheck %s --check-prefix=NO-BARRIER
// RUN: sed 's/^ *nvvm.fence.proxy.*//' %s > %t
// RUN: not %{late} < %t | FileCheck %s --check-prefix=NO-PROXY-FENCE
// RUN: not %{early} < %t | FileCheck %s --check-prefix=NO-PROXY-FENCE
// RUN: sed 's/^ *nvvm.cp.async.bulk.wait_group.*//' %s > %t
// RUN: not %{late} < %t | FileCheck %s --check-prefix=NO-STORE-WAIT
// RUN: not %{early} < %t | FileCheck %s --check-prefix=NO-STORE-WAIT

// RUN: sed 's/^ *nvvm.barrier0//' %s | not %{late} | FileCheck %s --check-prefix=NO-INIT-BARRIER
// RUN: sed 's/^ *nvvm.wgmma.fence.*//' %s | not %{late} | FileCheck %s --check-prefix=NO-WGMMA-FENCE
// RUN: sed 's/wait.group.sync.aligned 0/wait.group.sync.aligned 1/' %s | not %{late} | FileCheck %s --check-prefix=SHORT-WAIT
// RUN: sed 's/%%done = nvx.pin/%%done = arith.addf %%product,/' %s | not %{late} | FileCheck %s --check-prefix=NO-PIN
// RUN: sed 's/^ *nvvm.mbarrier.arrive .empty.*//; s/^ *.. too soon to release/scf.if %%leader { nvvm.mbarrier.arrive %%empty : !shared }/' %s | not %{late} | FileCheck %s --check-prefix=EARLY-RELEASE
// RUN: sed 's/%%empty, %%flipped/%%empty, %%parity/' %s | not %{late} | FileCheck %s --check-prefix=FLIPPED-PHASE
// RUN: sed 's/%%full, %%c2048/%%full, %%c4096/' %s | not %{late} | FileCheck %s --check-prefix=TOO-MANY-BYTES
// RUN: sed 's/box .64, 16./box [512, 16]/' %s | not %{late} | FileCheck %s --check-prefix=LONG-BOX
// RUN: sed 's/box .64, 8./box [64, 6]/' %s | not %{late} | FileCheck %s --check-prefix=RAGGED-BOX
// RUN: sed 's/swizzle 32/swizzle 64/' %s | not %{late} | FileCheck %s --check-prefix=WIDE-SWIZZLE
// RUN: sed 's/shared_bytes 7168/shared_bytes 7160/' %s | not %{late} | FileCheck %s --check-prefix=SHORT-BUFFER
// RUN: sed 's/^ *llvm.store %%lower.*//' %s | not %{late} | FileCheck %s --check-prefix=UNWRITTEN

!shared = !llvm.ptr<3>
!sums = vector<4xf32>

gpu.module @kernels {
  // Barriers at 0, two tiles at 1024, and the staged sums at 5120.
  llvm.mlir.global external @memory() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>

  llvm.func @ring(
      %x: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64 : i64, nvvm.grid_constant},
      %out: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64 : i64, nvvm.grid_constant})
      attributes {nvvm.kernel} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c2 = arith.constant 2 : i32
    %c4 = arith.constant 4 : i32
    %c32 = arith.constant 32 : i32
    %c64 = arith.constant 64 : i32
    %c128 = arith.constant 128 : i32
    %c2048 = arith.constant 2048 : i32
    %c4096 = arith.constant 4096 : i32
    %fulls = llvm.mlir.addressof @memory : !shared
    %empties = llvm.getelementptr %fulls[16] : (!shared) -> !shared, i8
    %tiles = llvm.getelementptr %fulls[1024] : (!shared) -> !shared, i8
    %staged = llvm.getelementptr %fulls[5120] : (!shared) -> !shared, i8
    %thread = nvvm.read.ptx.sreg.tid.x : i32

    %first = arith.cmpi eq, %thread, %c0 : i32
    scf.if %first {
      scf.for %stage = %c0 to %c2 step %c1 : i32 {
        %full = llvm.getelementptr %fulls[%stage] : (!shared, i32) -> !shared, i64
        %empty = llvm.getelementptr %empties[%stage] : (!shared, i32) -> !shared, i64
        nvvm.mbarrier.init %full, %c1 : !shared, i32
        nvvm.mbarrier.init %empty, %c4 : !shared, i32
      }
    }
    nvvm.barrier0

    %leader = nvvm.elect.sync -> i1
    %produces = arith.cmpi uge, %thread, %c128 : i32
    scf.if %produces {
      scf.if %leader {
        scf.for %step = %c0 to %c4 step %c1 : i32 {
          %stage = arith.remui %step, %c2 : i32
          %parity = arith.divui %step, %c2 : i32
          %flipped = arith.xori %parity, %c1 : i32
          %full = llvm.getelementptr %fulls[%stage] : (!shared, i32) -> !shared, i64
          %empty = llvm.getelementptr %empties[%stage] : (!shared, i32) -> !shared, i64
          %tile = llvm.getelementptr %tiles[%stage] : (!shared, i32) -> !shared, !llvm.array<2048 x i8>
          %row = arith.muli %step, %c64 : i32
          // FLIPPED-PHASE-DAG: :[[@LINE+1]]:11: note: 'nvvm.mbarrier.try_wait.parity' in thread 128 waits for phase 0 of the mbarrier at offset 16, which lacks 4 of 4 arrivals and 0 bytes
          nvvm.mbarrier.try_wait.parity %empty, %flipped, %c4096 : !shared, i32, i32
          // NO-EMPTY-WAIT: :[[@LINE+1]]:11: 'nvvm.mbarrier.arrive.expect_tx' in block 0: thread 128 adds 1 arrivals to the mbarrier at offset 0, whose phase lacks only 0
          nvvm.mbarrier.arrive.expect_tx %full, %c2048 : !shared, i32
          // EARLY-RELEASE: :[[@LINE+1]]:11: 'nvvm.cp.async.bulk.tensor.shared.cluster.global' in block 0: thread 128 writes shared memory at offset 1024, which an asynchronous operation still owns
          nvvm.cp.async.bulk.tensor.shared.cluster.global %tile, %x, %full, box[%c0, %row] {isCTAOnly = true} : !shared, !llvm.ptr
        }
      }
    } else {
      %zeros = arith.constant dense<0.0> : !sums
      %sums = scf.for %step = %c0 to %c4 step %c1 iter_args(%sum = %zeros) -> !sums : i32 {
        %stage = arith.remui %step, %c2 : i32
        %parity = arith.divui %step, %c2 : i32
        %full = llvm.getelementptr %fulls[%stage] : (!shared, i32) -> !shared, i64
        %empty = llvm.getelementptr %empties[%stage] : (!shared, i32) -> !shared, i64
        %tile = llvm.getelementptr %tiles[%stage] : (!shared, i32) -> !shared, !llvm.array<2048 x i8>

        // A 32-byte swizzle, and 256 bytes from eight rows to the next.
        %layout = arith.constant 0xc000001000000000 : i64
        %chunkBytes = arith.constant 16 : i64
        %address = llvm.ptrtoint %tile : !shared to i64
        %start = arith.divui %address, %chunkBytes : i64
        %matrix = arith.ori %layout, %start : i64

        // FLIPPED-PHASE-DAG: :[[@LINE+4]]:9: 'nvvm.mbarrier.try_wait.parity' in block 0: deadlock: no thread can run
        // FLIPPED-PHASE-DAG: :[[@LINE+3]]:9: note: 'nvvm.mbarrier.try_wait.parity' in threads 0 to 127 waits for phase 0 of the mbarrier at offset 0, which lacks 1 of 1 arrivals and 0 bytes
        // TOO-MANY-BYTES: :[[@LINE+2]]:9: note: {{.*}} which lacks 0 of 1 arrivals and 2048 bytes
        // NO-INIT-BARRIER: :[[@LINE+1]]:9: 'nvvm.mbarrier.try_wait.parity' in block 0: thread {{[0-9]+}} reads shared memory at offset 0, with no barrier since another warp used it
        nvvm.mbarrier.try_wait.parity %full, %parity, %c4096 : !shared, i32, i32
        %ready = nvx.pin %sum : !sums
        nvvm.wgmma.fence.aligned
        // NO-FULL-WAIT: :[[@LINE+3]]:20: 'nvx.wgmma' in block 0: thread {{[0-9]+}} reads shared memory at offset {{1024|3072}}, {{which was never written|which an asynchronous operation still owns}}
        // NO-WGMMA-FENCE: :[[@LINE+2]]:20: 'nvx.wgmma' in block 0: thread {{[0-9]+}} starts a product with no 'wgmma.fence' before it
        // EARLY-RELEASE-NEXT: :[[@LINE+1]]:20: note: 'nvx.wgmma' in warp 0 reads it
        %product = nvx.wgmma f16 %matrix, %matrix, %ready : i64 -> !sums
        nvvm.wgmma.commit.group.sync.aligned
        // too soon to release
        nvvm.wgmma.wait.group.sync.aligned 0
        // SHORT-WAIT: :[[@LINE+2]]:17: 'nvx.pin' in block 0: thread {{[0-9]+}} reads registers that a 'wgmma' still owns
        // NO-PIN: :[[@LINE+1]]:17: 'arith.addf' in block 0: thread {{[0-9]+}} reads the sums of a 'wgmma' with no 'nvx.pin' after the wait
        %done = nvx.pin %product : !sums
        scf.if %leader {
          nvvm.mbarrier.arrive %empty : !shared
        }
        scf.yield %done : !sums
      }

      // A warp's 16 rows of 8 sums are 64 pairs.
      %warpBase = arith.constant -32 : i32
      %before = arith.andi %thread, %warpBase : i32
      %pair = arith.addi %thread, %before : i32
      %upperPair = llvm.getelementptr %staged[%pair] : (!shared, i32) -> !shared, i64
      %lowerPair = llvm.getelementptr %upperPair[32] : (!shared) -> !shared, i64
      %upper = vector.shuffle %sums, %sums [0, 1] : !sums, !sums
      %lower = vector.shuffle %sums, %sums [2, 3] : !sums, !sums
      llvm.store %upper, %upperPair : vector<2xf32>, !shared
      // SHORT-BUFFER: :[[@LINE+1]]:7: 'llvm.store' in block 0: thread 127 writes 8 bytes at offset 7160, outside the 7160 bytes of shared memory
      llvm.store %lower, %lowerPair : vector<2xf32>, !shared
      nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
      nvvm.barrier id = %c1 number_of_threads = %c128
      scf.if %first {
        // NO-BARRIER: :[[@LINE+4]]:9: 'nvvm.cp.async.bulk.tensor.global.shared.cta' in block 0: thread 0 reads shared memory at offset {{[0-9]+}}, {{which was never written|with no barrier since another warp used it}}
        // NO-PROXY-FENCE: :[[@LINE+3]]:9: 'nvvm.cp.async.bulk.tensor.global.shared.cta' in block 0: thread 0 reads shared memory at offset {{5120|5128}}, with no proxy fence since an ordinary store to it
        // NO-STORE-WAIT: :[[@LINE+2]]:9: 'nvvm.cp.async.bulk.tensor.global.shared.cta' in block 0: the block ends, and no thread has waited for this operation
        // UNWRITTEN: :[[@LINE+1]]:9: 'nvvm.cp.async.bulk.tensor.global.shared.cta' in block 0: thread 0 reads shared memory at offset 5376, which was never written
        nvvm.cp.async.bulk.tensor.global.shared.cta %out, %staged, box[%c0, %c0] : !llvm.ptr, !shared
        nvvm.cp.async.bulk.commit.group
        nvvm.cp.async.bulk.wait_group 0 {read}
      }
    }
    llvm.return
  }
}

// LONG-BOX: a tensor map's box has size 512; expected 1 to 256
// RAGGED-BOX: a tensor map's box has rows of 24 bytes; expected a multiple of 16
// WIDE-SWIZZLE: a tensor map's box has rows of 32 bytes; expected the 64 of its swizzle
func.func @main(%x: memref<256x16xf16>, %out: memref<64x8xf32>) {
  wg.launch @kernels::@ring(%x, %out : memref<256x16xf16>, memref<64x8xf32>) {
    plan = #wg.plan<threads 160 shared_bytes 7168 :
      <tensor_map of 0 box [64, 16] swizzle 32>,
      <tensor_map of 1 box [64, 8] swizzle 0>>}
  return
}
