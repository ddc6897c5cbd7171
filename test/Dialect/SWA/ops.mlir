// RUN: swa-opt %s --verify-roundtrip | FileCheck %s

// CHECK-LABEL: func.func private @masks
// CHECK-SAME: a = #swa.mask<>
// CHECK-SAME: b = #swa.mask<causal, window = 8, chunk = 16, sink_tokens = 4>
// CHECK-SAME: c = #swa.mask<window = [8, none], lookahead = [0, none], sink_tokens = [2, 0]>
// CHECK-SAME: d = #swa.mask<window = 8>
func.func private @masks() attributes {
  a = #swa.mask<>,
  b = #swa.mask<sink_tokens = 4, chunk = 16, window = 8, causal>,
  c = #swa.mask<window = [8, none], lookahead = [0, none], sink_tokens = [2, 0]>,
  d = #swa.mask<window = [8]>
}

// CHECK-LABEL: func.func private @schedules
// CHECK-SAME: a = #swa.schedule<>
// CHECK-SAME: b = #swa.schedule<team = 2, key_tile = 32, overlap = false, take_turns = true>
func.func private @schedules() attributes {
  a = #swa.schedule<>,
  b = #swa.schedule<take_turns = true, overlap = false, key_tile = 32, team = 2>
}

!q = memref<?x4x?x8xf16>
!kv = memref<?x2x?x8xf8E4M3FN>
!anchors = memref<?x2x?x8xf16>

// CHECK-LABEL: func.func @attention_with_every_option
// CHECK: swa.attention #swa.mask<causal> layout bhsd ins(
// CHECK-SAME: q_start(%{{.+}} : index) kv_len(%{{.+}} : memref<?xi64>) kv_first(
// CHECK-SAME: sink_logits(%{{.+}} : memref<4xf32>) anchors(
// CHECK-SAME: k_scale(%{{.+}} : f32) v_scale(%{{.+}} : memref<2xf32>) outs(
// CHECK-SAME: lse(%{{.+}} : memref<?x4x?xf32>) {scale = -5.000000e-01 : f64, softcap = 3.000000e+01 : f64}
func.func @attention_with_every_option(
    %q: !q, %kv: !kv, %anchors: !anchors, %at: index, %list: memref<?xi64>,
    %logits: memref<4xf32>, %one: f32, %each: memref<2xf32>, %out: !q,
    %lse: memref<?x4x?xf32>) {
  swa.attention #swa.mask<causal> layout bhsd ins(%q, %kv, %kv : !q, !kv, !kv)
      v_scale(%each : memref<2xf32>) k_scale(%one : f32)
      anchors(%anchors, %anchors : !anchors, !anchors)
      sink_logits(%logits : memref<4xf32>) kv_first(%at : index)
      kv_len(%list : memref<?xi64>) q_start(%at : index)
      outs(%out : !q) lse(%lse : memref<?x4x?xf32>)
      {scale = -0.5, softcap = 30.0}
  return
}

!tokens = tensor<?x2x8xf32>

// CHECK-LABEL: func.func @packed_attention_on_tensors
// CHECK: %{{.+}}:2 = swa.attention #swa.mask<> ins(
// CHECK-SAME: cu_seqlens(%{{.+}}, %{{.+}} : tensor<3xi32>, tensor<3xi32>)
// CHECK-SAME: -> tensor<?x2x8xf32>, tensor<2x?xf32>
func.func @packed_attention_on_tensors(%x: !tokens, %cu: tensor<3xi32>,
                                       %lse: tensor<2x?xf32>) {
  %0:2 = swa.attention #swa.mask<> ins(%x, %x, %x : !tokens, !tokens, !tokens)
      cu_seqlens(%cu, %cu : tensor<3xi32>, tensor<3xi32>)
      outs(%x : !tokens) lse(%lse : tensor<2x?xf32>) -> !tokens, tensor<2x?xf32>
  return
}

// CHECK-LABEL: func.func @accesses
// CHECK-SAME: (%[[A:.+]]: memref<?x8xf16>, %[[N:.+]]: i32)
// CHECK: swa.grid (%[[I:.+]], %[[J:.+]]) in (%[[N]], %[[N]]) team %member of 2
// CHECK-SAME: attributes {schedule = #swa.schedule<stages = 2>}
// CHECK: %[[T:.+]] = swa.load %[[A]][%[[I]], %[[J]]] box [4, 8] within %[[I]] to %[[N]] along 0
// CHECK: %[[C:.+]] = swa.concat %[[T]], %[[T]]
// CHECK: %[[S:.+]] = swa.slice %[[C]][%member * 2]
// CHECK: swa.store %[[S]], %[[A]][%[[I]], %[[J]]] box [6, 8] :
func.func @accesses(%a: memref<?x8xf16>, %n: i32) {
  swa.grid (%i, %j) in (%n, %n) team %m of 2
      attributes {schedule = #swa.schedule<stages = 2>} {
    %0 = swa.load %a[%i, %j] box [4, 8] within %i to %n along 0
        : memref<?x8xf16> -> tensor<4x8xf16>
    %1 = swa.concat %0, %0 : tensor<4x8xf16>, tensor<4x8xf16> -> tensor<8x8xf16>
    %2 = swa.slice %1[%m * 2] : tensor<8x8xf16> -> tensor<6x8xf16>
    swa.store %2, %a[%i, %j] box [6, 8] : tensor<6x8xf16>, memref<?x8xf16>
  }
  return
}

// CHECK-LABEL: func.func @arithmetic
// CHECK: %[[ROW:.+]] = swa.row_index : tensor<4x1xi32>
// CHECK: %[[G:.+]] = swa.gather %{{.+}}[%[[ROW]]]
// CHECK: %[[B:.+]] = swa.broadcast %[[G]] : tensor<4x1xf32> -> tensor<4x4xf32>
// CHECK: %[[S:.+]] = swa.dot %{{.+}}, %{{.+}} transposed, %[[B]]
// CHECK: %[[M:.+]] = swa.mask %[[S]] from (%[[ROW]]) to (%[[ROW]]) : tensor<4x4xf32>
// CHECK: %[[R:.+]] = swa.reduce max %[[M]]
// CHECK: %weights, %rescale, %max, %sum = swa.softmax_step %[[M]], %[[R]], %[[G]] scale 5.0{{0*}}e-01
// CHECK: %factor, %lse = swa.softmax_finish %max, %sum sink_logits %[[G]] scale
func.func @arithmetic(%list: memref<4xf32>, %x: tensor<4x8xbf16>) {
  %row = swa.row_index : tensor<4x1xi32>
  %0 = swa.gather %list[%row] : memref<4xf32>, tensor<4x1xi32> -> tensor<4x1xf32>
  %1 = swa.broadcast %0 : tensor<4x1xf32> -> tensor<4x4xf32>
  %2 = swa.dot %x, %x transposed, %1
      : tensor<4x8xbf16>, tensor<4x8xbf16> -> tensor<4x4xf32>
  %3 = swa.mask %2 from (%row) to (%row) : tensor<4x4xf32>
  %4 = swa.reduce max %3 : tensor<4x4xf32> -> tensor<4x1xf32>
  %5:4 = swa.softmax_step %3, %4, %0 scale 0.5
      : tensor<4x4xf32>, tensor<4x1xf32>, tensor<4x1xf32>
  %6:2 = swa.softmax_finish %5#2, %5#3 sink_logits %0 scale 0.5
      : tensor<4x1xf32>, tensor<4x1xf32>
  return
}
