// Each case of the kernel makes one mistake, which must be reported at its op.

// DEFINE: %{run} = not swa-run %s --target=sim 2>&1
// RUN: %{run} --set=arg0=0 | FileCheck %s --check-prefix=PAST-ARRAY
// RUN: %{run} --set=arg0=1 | FileCheck %s --check-prefix=BETWEEN-ROWS
// RUN: %{run} --set=arg0=2 | FileCheck %s --check-prefix=MISALIGNED-GLOBAL
// RUN: %{run} --set=arg0=3 | FileCheck %s --check-prefix=BEFORE-SHARED
// RUN: %{run} --set=arg0=4 | FileCheck %s --check-prefix=MISALIGNED-SHARED
// RUN: %{run} --set=arg0=5 | FileCheck %s --check-prefix=HALF-WRITTEN
// RUN: %{run} --set=arg0=6 | FileCheck %s --check-prefix=TWO-WRITERS
// RUN: %{run} --set=arg0=7 | FileCheck %s --check-prefix=LOAD-IN-FLIGHT
// RUN: %{run} --set=arg0=8 | FileCheck %s --check-prefix=STORE-IN-FLIGHT
// RUN: %{run} --set=arg0=9 | FileCheck %s --check-prefix=TOO-FEW-BYTES
// RUN: %{run} --set=arg0=10 | FileCheck %s --check-prefix=MISALIGNED-BOX
// RUN: %{run} --set=arg0=11 | FileCheck %s --check-prefix=MISALIGNED-CORNER
// RUN: %{run} --set=arg0=12 | FileCheck %s --check-prefix=WRONG-RANK
// RUN: %{run} --set=arg0=13 | FileCheck %s --check-prefix=NOT-A-MAP
// RUN: %{run} --set=arg0=14 | FileCheck %s --check-prefix=NEGATIVE-STORE
// RUN: %{run} --set=arg0=15 | FileCheck %s --check-prefix=NO-INIT
// RUN: %{run} --set=arg0=16 | FileCheck %s --check-prefix=NO-ARRIVALS
// RUN: %{run} --set=arg0=17 | FileCheck %s --check-prefix=BYTES-OVERFLOW
// RUN: %{run} --set=arg0=18 | FileCheck %s --check-prefix=NOT-A-PARITY
// RUN: %{run} --set=arg0=19 | FileCheck %s --check-prefix=BARRIER-ID
// RUN: %{run} --set=arg0=20 | FileCheck %s --check-prefix=BARRIER-COUNT
// RUN: %{run} --set=arg0=21 | FileCheck %s --check-prefix=COUNTS-DIFFER
// RUN: %{run} --set=arg0=22 | FileCheck %s --check-prefix=ARRIVES-TWICE
// RUN: %{run} --set=arg0=23 | FileCheck %s --check-prefix=NEVER-FILLS
// RUN: %{run} --set=arg0=24 | FileCheck %s --check-prefix=NO-REGISTERS
// RUN: %{run} --set=arg0=25 | FileCheck %s --check-prefix=DIVERGED
// RUN: %{run} --set=arg0=26 | FileCheck %s --check-prefix=SOME-LANES
// RUN: %{run} --set=arg0=27 | FileCheck %s --check-prefix=DESCRIPTORS-DIFFER
// RUN: %{run} --set=arg0=28 | FileCheck %s --check-prefix=BASE-OFFSET
// RUN: %{run} --set=arg0=29 | FileCheck %s --check-prefix=ZERO-DIVISOR
// RUN: %{run} --set=arg0=30 | FileCheck %s --check-prefix=PHASE-TOO-SOON
// RUN: %{run} --set=arg0=31 --sim-completion=early | FileCheck %s --check-prefix=PHASE-MISSED
// RUN: %{run} --set=arg0=32 | FileCheck %s --check-prefix=COPY-IN-FLIGHT
// RUN: %{run} --set=arg0=33 | FileCheck %s --check-prefix=COPY-TOO-LONG
// RUN: %{run} --set=arg0=34 | FileCheck %s --check-prefix=OTHERS-POLL

!global = !llvm.ptr<1>
!shared = !llvm.ptr<3>

gpu.module @kernels {
  llvm.mlir.global external @memory() {addr_space = 3 : i32, alignment = 1024 : i64} : !llvm.array<0 x i8>

  llvm.func @mistakes(%mistake: i64, %rows: !global,
      %map: !llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64 : i64, nvvm.grid_constant})
      attributes {nvvm.kernel} {
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %c32 = arith.constant 32 : i32
    %c128 = arith.constant 128 : i32
    %all = arith.constant -1 : i32
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %first = arith.cmpi eq, %thread, %c0 : i32
    %memory = llvm.mlir.addressof @memory : !shared
    %tile = llvm.getelementptr %memory[1024] : (!shared) -> !shared, i8
    %case = arith.index_cast %mistake : i64 to index
    scf.index_switch %case
    case 0 {
      %address = llvm.getelementptr %rows[20] : (!global) -> !global, f32
      // PAST-ARRAY: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 0 writes 4 bytes of global memory at 0x{{[0-9a-f]+}}, outside every array
      llvm.store %c0, %address : i32, !global
      scf.yield
    }
    case 1 {
      %address = llvm.getelementptr %rows[4] : (!global) -> !global, f32
      // BETWEEN-ROWS: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.load' in block 0: thread 0 reads 4 bytes of global memory at 0x{{[0-9a-f]+}}, outside every array
      %value = llvm.load volatile %address : !global -> f32
      scf.yield
    }
    case 2 {
      %address = llvm.getelementptr %rows[1] : (!global) -> !global, f32
      // MISALIGNED-GLOBAL: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 0 writes global memory at 0x{{[0-9a-f]+}}, which is not a multiple of 8
      llvm.store %mistake, %address : i64, !global
      scf.yield
    }
    case 3 {
      %address = llvm.getelementptr %memory[-1] : (!shared) -> !shared, i32
      // BEFORE-SHARED: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 0 writes 4 bytes at offset -4, outside the 4096 bytes of shared memory
      llvm.store %c0, %address : i32, !shared
      scf.yield
    }
    case 4 {
      %address = llvm.getelementptr %memory[2] : (!shared) -> !shared, i8
      // MISALIGNED-SHARED: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 0 writes shared memory at offset 2, which is not a multiple of 4
      llvm.store %c0, %address : i32, !shared
      scf.yield
    }
    case 5 {
      scf.if %first {
        llvm.store %c0, %tile : i32, !shared
        %generic = llvm.addrspacecast %tile : !shared to !llvm.ptr
        // HALF-WRITTEN: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.load' in block 0: thread 0 reads shared memory at offset 1028, which was never written
        %value = llvm.load volatile %generic : !llvm.ptr -> i64
      }
      scf.yield
    }
    case 6 {
      // TWO-WRITERS: reports.mlir:[[@LINE+2]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 32 writes shared memory at offset 1024, with no barrier since another warp used it
      // TWO-WRITERS-NEXT: note: 'llvm.store' in warp 0 writes it
      llvm.store %thread, %tile : i32, !shared
      scf.yield
    }
    case 7 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
        nvvm.cp.async.bulk.tensor.shared.cluster.global %tile, %map, %memory, box[%c0, %c0] {isCTAOnly = true} : !shared, !llvm.ptr
        // LOAD-IN-FLIGHT: reports.mlir:[[@LINE+2]]:{{[0-9]+}}: 'llvm.load' in block 0: thread 0 reads shared memory at offset 1024, which an asynchronous operation still owns
        // LOAD-IN-FLIGHT-NEXT: note: 'nvvm.cp.async.bulk.tensor.shared.cluster.global' in warp 0 writes it
        %value = llvm.load volatile %tile : !shared -> i32
      }
      scf.yield
    }
    case 8 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
        nvvm.mbarrier.arrive.expect_tx %memory, %c128 : !shared, i32
        nvvm.cp.async.bulk.tensor.shared.cluster.global %tile, %map, %memory, box[%c0, %c0] {isCTAOnly = true} : !shared, !llvm.ptr
        nvvm.mbarrier.try_wait.parity %memory, %c0, %c128 : !shared, i32, i32
        nvvm.cp.async.bulk.tensor.global.shared.cta %map, %tile, box[%c0, %c0] : !llvm.ptr, !shared
        nvvm.cp.async.bulk.commit.group
        nvvm.cp.async.bulk.wait_group 1 {read}
        // STORE-IN-FLIGHT: reports.mlir:[[@LINE+2]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 0 writes shared memory at offset 1024, which an asynchronous operation still owns
        // STORE-IN-FLIGHT-NEXT: note: 'nvvm.cp.async.bulk.tensor.global.shared.cta' in warp 0 reads it
        llvm.store %c0, %tile : i32, !shared
      }
      scf.yield
    }
    case 9 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
        %second = llvm.getelementptr %tile[128] : (!shared) -> !shared, i8
        nvvm.mbarrier.arrive.expect_tx %memory, %c128 : !shared, i32
        // TOO-FEW-BYTES: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.bulk.tensor.shared.cluster.global' in block 0: phase 0 of the mbarrier at offset 0 completes before this load; it expected too few bytes
        nvvm.cp.async.bulk.tensor.shared.cluster.global %tile, %map, %memory, box[%c0, %c0] {isCTAOnly = true} : !shared, !llvm.ptr
        nvvm.cp.async.bulk.tensor.shared.cluster.global %second, %map, %memory, box[%c0, %c0] {isCTAOnly = true} : !shared, !llvm.ptr
      }
      scf.yield
    }
    case 10 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
        %shifted = llvm.getelementptr %tile[64] : (!shared) -> !shared, i8
        // MISALIGNED-BOX: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.bulk.tensor.shared.cluster.global' in block 0: thread 0 puts a box at offset 1088 of shared memory; expected a multiple of 128
        nvvm.cp.async.bulk.tensor.shared.cluster.global %shifted, %map, %memory, box[%c0, %c0] {isCTAOnly = true} : !shared, !llvm.ptr
      }
      scf.yield
    }
    case 11 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
        // MISALIGNED-CORNER: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.bulk.tensor.shared.cluster.global' in block 0: thread 0 starts a box at element 1 of a row; expected a multiple of 16 bytes
        nvvm.cp.async.bulk.tensor.shared.cluster.global %tile, %map, %memory, box[%c1, %c0] {isCTAOnly = true} : !shared, !llvm.ptr
      }
      scf.yield
    }
    case 12 {
      // WRONG-RANK: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.bulk.tensor.prefetch' in block 0: thread 0 has 1 coordinates for a tensor of rank 2
      nvvm.cp.async.bulk.tensor.prefetch %map, box[%c0] : !llvm.ptr
      scf.yield
    }
    case 13 {
      %generic = llvm.addrspacecast %rows : !global to !llvm.ptr
      // NOT-A-MAP: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.bulk.tensor.prefetch' in block 0: thread 0 is given an address that is not a tensor map parameter
      nvvm.cp.async.bulk.tensor.prefetch %generic, box[%c0, %c0] : !llvm.ptr
      scf.yield
    }
    case 14 {
      // NEGATIVE-STORE: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.bulk.tensor.global.shared.cta' in block 0: thread 0 stores a box at coordinate -1; only loads may start before the tensor
      nvvm.cp.async.bulk.tensor.global.shared.cta %map, %tile, box[%c0, %all] : !llvm.ptr, !shared
      scf.yield
    }
    case 15 {
      // NO-INIT: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.mbarrier.arrive' in block 0: thread 0 finds no initialized mbarrier at offset 0
      nvvm.mbarrier.arrive %memory : !shared
      scf.yield
    }
    case 16 {
      // NO-ARRIVALS: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.mbarrier.init' in block 0: thread 0 sets up an mbarrier for 0 arrivals; expected 1 to 1048575
      nvvm.mbarrier.init %memory, %c0 : !shared, i32
      scf.yield
    }
    case 17 {
      nvvm.mbarrier.init %memory, %c1 : !shared, i32
      // BYTES-OVERFLOW: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.mbarrier.expect_tx' in block 0: thread 0 makes an mbarrier expect 4294967295 bytes; at most 1048575 fit
      nvvm.mbarrier.expect_tx %memory, %all : !shared, i32
      scf.yield
    }
    case 18 {
      nvvm.mbarrier.init %memory, %c1 : !shared, i32
      // NOT-A-PARITY: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.mbarrier.try_wait.parity' in block 0: thread 0 waits for parity 128; expected 0 or 1
      nvvm.mbarrier.try_wait.parity %memory, %c128, %c128 : !shared, i32, i32
      scf.yield
    }
    case 19 {
      // BARRIER-ID: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.barrier' in block 0: thread 31 uses barrier 128; expected 0 to 15
      nvvm.barrier id = %c128
      scf.yield
    }
    case 20 {
      // BARRIER-COUNT: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.barrier' in block 0: thread 31 counts 1 threads; expected a positive multiple of 32
      nvvm.barrier id = %c1 number_of_threads = %c1
      scf.yield
    }
    case 21 {
      %more = arith.constant 256 : i32
      nvvm.barrier.arrive id = %c1 number_of_threads = %more
      // COUNTS-DIFFER: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.barrier' in block 0: thread {{[0-9]+}} counts 128 threads on barrier 1, where other warps count 256
      nvvm.barrier id = %c1 number_of_threads = %c128
      scf.yield
    }
    case 22 {
      nvvm.barrier.arrive id = %c1 number_of_threads = %c128
      // ARRIVES-TWICE: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.barrier' in block 0: thread {{[0-9]+}} arrives on barrier 1 again before it fills
      nvvm.barrier id = %c1 number_of_threads = %c128
      scf.yield
    }
    case 23 {
      %more = arith.constant 256 : i32
      // NEVER-FILLS: reports.mlir:[[@LINE+3]]:{{[0-9]+}}: 'nvvm.barrier' in block 0: deadlock: no thread can run
      // NEVER-FILLS-NEXT: note: 'nvvm.barrier' in threads 0 to 30 waits for the rest of the warp
      // NEVER-FILLS-NEXT: note: 'nvvm.barrier' in thread 31 waits for barrier 1, which has 128 of 256 threads
      nvvm.barrier id = %c1 number_of_threads = %more
      scf.yield
    }
    case 24 {
      // NO-REGISTERS: reports.mlir:[[@LINE+3]]:{{[0-9]+}}: 'nvvm.setmaxregister' in block 0: deadlock: no thread can run
      // NO-REGISTERS-NEXT: note: 'nvvm.setmaxregister' in threads 0 to 30 waits for the rest of the warp
      // NO-REGISTERS-NEXT: note: 'nvvm.setmaxregister' in thread 31 waits for 8 more registers per thread
      nvvm.setmaxregister increase 256
      scf.yield
    }
    case 25 {
      scf.if %first {
        nvvm.bar.warp.sync %all : i32
      }
      // DIVERGED: reports.mlir:[[@LINE+2]]:{{[0-9]+}}: 'nvvm.barrier0' in block 0: thread 1 needs the whole warp, which has diverged
      // DIVERGED-NEXT: note: 'nvvm.bar.warp.sync' is where other lanes wait
      nvvm.barrier0
      scf.yield
    }
    case 26 {
      // SOME-LANES: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.bar.warp.sync' in block 0: thread 0 has member mask 0x1; the simulator models only whole warps
      nvvm.bar.warp.sync %c1 : i32
      scf.yield
    }
    case 27 {
      %matrix = arith.extui %thread : i32 to i64
      nvvm.wgmma.fence.aligned
      // DESCRIPTORS-DIFFER: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvx.wgmma' in block 0: thread {{[0-9]+}} has descriptor 0x{{[0-9a-f]+}}, but thread 0 has 0x0
      %sums = nvx.wgmma f16 %matrix, %matrix : i64 -> vector<4xf32>
      scf.yield
    }
    case 28 {
      %matrix = arith.constant 0x2000000000000 : i64
      nvvm.wgmma.fence.aligned
      // BASE-OFFSET: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvx.wgmma' in block 0: thread {{[0-9]+}} has descriptor 0x2000000000000, with reserved bits or a base offset
      %sums = nvx.wgmma f16 %matrix, %matrix : i64 -> vector<4xf32>
      scf.yield
    }
    case 29 {
      // ZERO-DIVISOR: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'arith.divui' in block 0: thread 0 divides by zero
      %value = arith.divui %c128, %thread : i32
      llvm.store %value, %rows : i32, !global
      scf.yield
    }
    case 30 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
      }
      nvvm.barrier0
      scf.if %first {
        nvvm.mbarrier.arrive %memory : !shared
        nvvm.mbarrier.arrive %memory : !shared
      }
      %waits = arith.cmpi eq, %thread, %c32 : i32
      scf.if %waits {
        // PHASE-TOO-SOON: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.mbarrier.try_wait.parity' in block 0: thread 32 waits for phase 1 of the mbarrier at offset 0, but could get here before phase 0 ends, and pass
        nvvm.mbarrier.try_wait.parity %memory, %c1, %c128 : !shared, i32, i32
      }
      scf.yield
    }
    case 31 {
      scf.if %first {
        nvvm.mbarrier.init %memory, %c1 : !shared, i32
      }
      nvvm.barrier0
      %arrives = arith.cmpi eq, %thread, %c32 : i32
      scf.if %arrives {
        nvvm.mbarrier.arrive %memory : !shared
      }
      scf.if %first {
        // PHASE-MISSED: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.mbarrier.try_wait.parity' in block 0: warp 0 could get here after phase 0 of the mbarrier at offset 0 ends, and miss the one before
        nvvm.mbarrier.try_wait.parity %memory, %c1, %c128 : !shared, i32, i32
      }
      scf.yield
    }
    case 32 {
      scf.if %first {
        nvvm.cp.async.shared.global %tile, %rows, 16, cache = cg : !shared, !global
        nvvm.cp.async.commit.group
        nvvm.cp.async.wait.group 1
        // COPY-IN-FLIGHT: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.load' in block 0: thread 0 reads shared memory at offset 1024, which an asynchronous operation still owns
        %word = llvm.load volatile %tile : !shared -> i32
      }
      scf.yield
    }
    case 33 {
      // COPY-TOO-LONG: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'nvvm.cp.async.shared.global' in block 0: thread 0 reads 32 bytes for a copy of 16
      nvvm.cp.async.shared.global %tile, %rows, 16, cache = cg, %c32 : !shared, !global, i32
      scf.yield
    }
    // The other blocks wait for a word that the first fails to write.
    case 34 {
      %block = nvvm.read.ptx.sreg.ctaid.x : i32
      %writes = arith.cmpi eq, %block, %c0 : i32
      scf.if %writes {
        %address = llvm.getelementptr %rows[20] : (!global) -> !global, f32
        // OTHERS-POLL: reports.mlir:[[@LINE+1]]:{{[0-9]+}}: 'llvm.store' in block 0: thread 0 writes 4 bytes
        llvm.store %all, %address : i32, !global
      } else {
        scf.while : () -> () {
          %word = llvm.load %rows atomic syncscope("device") acquire {alignment = 4 : i64} : !global -> i32
          %waits = arith.cmpi ne, %word, %all : i32
          scf.condition(%waits)
        } do {
          scf.yield
        }
      }
      scf.yield
    }
    default {
      scf.yield
    }
    llvm.return
  }
}

!rows = memref<3x4xf32, strided<[8, 1]>>

func.func @main(%mistake: index, %rows: !rows, %tensor: memref<8x8xf16>) {
  wg.launch @kernels::@mistakes(%mistake, %rows, %tensor : index, !rows, memref<8x8xf16>) {
    plan = #wg.plan<threads 128 shared_bytes 4096 :
      <integer of 0>, <pointer of 1>, <tensor_map of 2 box [8, 8] swizzle 0>>}
  return
}
