// RUN: swa-opt %s --swa-lower-to-tiles --swa-outline-grids --swa-assign-roles \
// RUN:   | FileCheck %s --check-prefix=ROLES
// RUN: swa-opt %s --swa-lower-to-threads | FileCheck %s --check-prefix=THREADS

!q = memref<?x1x4x128xbf16>
!kv = memref<?x?x4x128xf8E5M2>
!table = memref<?x1xi32>
!scratch = memref<?x?x?x4x136xf32>

// The first producer only widens, and the last only prefetches.
// ROLES-LABEL: gpu.func @swa_step(
// ROLES:         wg.roles producers {
// ROLES-NOT:       wg.copy
// ROLES-COUNT-2:   wg.convert
// ROLES-NOT:       wg.copy
// ROLES:         }, {
// ROLES:           wg.copy_rows {{.*}} {nontemporal}
// ROLES:           wg.prefetch
// ROLES-NOT:       wg.acquire
// ROLES:         } consumers 1 {
// ROLES:         } {widener}

// THREADS:       wg.launch @kernels::@swa_step({{.*}}threads 384

// The sweep lets the merge start only once it has itself waited.
// THREADS-LABEL: llvm.func @swa_step(
// THREADS-NOT:     nvvm.griddepcontrol launch_dependents
// THREADS:         nvvm.griddepcontrol wait
// THREADS-NEXT:    nvvm.griddepcontrol launch_dependents

// The prefetcher does not wait, and leaves no position in the L1 cache.
// THREADS:         llvm.load volatile {{.*}} !llvm.ptr<1> -> i32
// THREADS-NOT:     llvm.load %{{.*}} !llvm.ptr<1>
// THREADS-NOT:     nvvm.griddepcontrol
// THREADS:         nvvm.cp.async.bulk.tensor.prefetch

// So the merge reads its position before it waits, and the scratch after.
// THREADS-LABEL: llvm.func @swa_step_0(
// THREADS-NOT:     nvvm.griddepcontrol wait
// THREADS:         llvm.load {{.*}} !llvm.ptr<1> -> i32
// THREADS-NOT:     llvm.load {{.*}} -> f32
// THREADS:         nvvm.griddepcontrol wait
// THREADS:         llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> f32
func.func @step(%q: !q, %k: !kv, %v: !kv, %at: !table, %out: !q,
                %scratch: !scratch) {
  swa.decode #swa.mask<causal> ins(%q, %k, %v : !q, !kv, !kv)
      positions(%at : !table) outs(%out : !q) partials(%scratch : !scratch)
      {expected_queries = 1}
  return
}
