// A schedule never changes the result beyond rounding.

// DEFINE: %{run} = %{verify} %s --sizes=batch=1,q_len=300,kv_len=450
// RUN: %{run} --schedule=query_tile=64,heads=1,team=1,key_tile=32,edge_tile=32,overlap=false
// RUN: %{run} --schedule=query_tile=64,heads=2,team=2,key_tile=64,edge_tile=96,overlap=true

// The CPU also takes tiles that are not a whole number of vectors.
// RUN: swa-run %s --target=cpu --verify --poison --sizes=batch=1,q_len=300,kv_len=450 \
// RUN:   --schedule=query_tile=1 --schedule=query_tile=22,team=3,value_tile=48,overlap=true \
// RUN:   --schedule=query_tile=256,key_tile=256,team=4 --schedule=key_tile=16

!q = memref<?x?x4x64xbf16>
!kv = memref<?x?x2x64xbf16>

func.func @streaming(%q: !q, %k: !kv, %v: !kv, %out: !q) {
  swa.attention #swa.mask<causal, window = 150, sink_tokens = 4>
      ins(%q, %k, %v : !q, !kv, !kv)
      outs(%out : !q)
  return
}
