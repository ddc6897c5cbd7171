// What the simulator does not model is refused before anything runs.

// RUN: not swa-run %s --target=sim 2>&1 | FileCheck %s
// RUN: not swa-run %s --target=sim --sim-multiprocessors=0 2>&1 | FileCheck %s --check-prefix=NO-GPU
// RUN: sed 's/threads 32/threads 40/' %s | not swa-run - --target=sim 2>&1 | FileCheck %s --check-prefix=PART-WARP
// RUN: sed 's/<pointer of 0>/&, &/' %s | not swa-run - --target=sim 2>&1 | FileCheck %s --check-prefix=EXTRA

// PART-WARP: error: 'unmodelled' is launched with 40 threads; expected a multiple of 32 up to 1024
// EXTRA: error: 'unmodelled' is launched; expected a kernel of that name with 2 parameters
// NO-GPU: error: the simulator is asked for 0 multiprocessors; expected 1 to 1024

gpu.module @kernels {
  llvm.func @unmodelled(%out: !llvm.ptr<1>) attributes {nvvm.kernel} {
    %all = arith.constant -1 : i32
    // CHECK: :[[@LINE+1]]:13: error: 'nvvm.read.ptx.sreg.smid' op is not modelled by the simulator
    %unit = nvvm.read.ptx.sreg.smid : i32
    // CHECK: :[[@LINE+1]]:14: error: 'nvvm.shfl.sync' op is not modelled by the simulator in this form
    %moved = nvvm.shfl.sync up %all, %unit, %all, %all : i32 -> i32
    // CHECK: :[[@LINE+1]]:13: error: 'llvm.inline_asm' op is not modelled by the simulator
    %copy = llvm.inline_asm "mov.b32 $0, $1;", "=r,r" %moved : (i32) -> i32
    // CHECK: :[[@LINE+1]]:12: error: 'llvm.atomicrmw' op is not modelled by the simulator in this form
    %old = llvm.atomicrmw xchg %out, %copy monotonic : !llvm.ptr<1>, i32
    // CHECK: :[[@LINE+1]]:13: error: 'llvm.load' op moves 4104 bytes per thread; the simulator allows 2048
    %huge = llvm.load volatile %out : !llvm.ptr<1> -> vector<1024xf32>
    llvm.return
  }
}

func.func @main(%out: memref<1024xi32>) {
  wg.launch @kernels::@unmodelled(%out : memref<1024xi32>) {
    plan = #wg.plan<threads 32 shared_bytes 0 : <pointer of 0>>}
  return
}
