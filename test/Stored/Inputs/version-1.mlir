module {
  func.func @training(%arg0: memref<?x?x32x128xbf16>, %arg1: memref<?x?x8x128xbf16>, %arg2: memref<?x?x8x128xbf16>, %arg3: memref<?x?x32x128xbf16>, %arg4: memref<?x32x?xf32>, %arg5: memref<?x?x32x128xbf16>, %arg6: memref<?x?x32x128xbf16>, %arg7: memref<?x?x8x128xbf16>, %arg8: memref<?x?x8x128xbf16>, %arg9: memref<?x?x32x16xbf16>, %arg10: memref<?x?x4x16x128xf32>) {
    swa.attention #swa.mask<causal, window = 1024, sink_tokens = 4> ins(%arg0, %arg1, %arg2 : memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>) outs(%arg3 : memref<?x?x32x128xbf16>) lse(%arg4 : memref<?x32x?xf32>)
    swa.attention_backward #swa.mask<causal, window = 1024, sink_tokens = 4> ins(%arg0, %arg1, %arg2 : memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>) forward(%arg3, %arg4 : memref<?x?x32x128xbf16>, memref<?x32x?xf32>) d_out(%arg5 : memref<?x?x32x128xbf16>) outs(%arg6, %arg7, %arg8 : memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>) row_stats(%arg9 : memref<?x?x32x16xbf16>) key_sums(%arg10 : memref<?x?x4x16x128xf32>)
    return
  }
  func.func @dense(%arg0: memref<?x?x6x64xbf16>, %arg1: memref<?x?x2x64xbf16>, %arg2: memref<?x?x2x64xbf16>, %arg3: memref<?xi32>, %arg4: memref<6xf32>, %arg5: memref<?x?x2x64xbf16>, %arg6: memref<?x?x2x64xbf16>, %arg7: memref<?x?xi32>, %arg8: memref<?x?x6x64xbf16>, %arg9: memref<?x6x?xf32>, %arg10: memref<?x?x?x6x72xf32>) {
    swa.decode #swa.mask<causal> ins(%arg0, %arg1, %arg2 : memref<?x?x6x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>) kv_first(%arg3 : memref<?xi32>) sink_logits(%arg4 : memref<6xf32>) anchors(%arg5, %arg6 : memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>) positions(%arg7 : memref<?x?xi32>) outs(%arg8 : memref<?x?x6x64xbf16>) lse(%arg9 : memref<?x6x?xf32>) partials(%arg10 : memref<?x?x?x6x72xf32>)
    return
  }
  func.func @tree_in_a_paged_ring(%arg0: memref<?x?x6x64xbf16>, %arg1: memref<?x?x2x64xf8E4M3FN>, %arg2: memref<?x?x2x64xf8E4M3FN>, %arg3: f32, %arg4: memref<?x?xi32>, %arg5: memref<?x?xi32>, %arg6: memref<?x?xi32>, %arg7: memref<?x?x?xi64>, %arg8: memref<?x?x6x64xbf16>) {
    swa.decode #swa.mask<causal, window = 150, sink_tokens = 3> ins(%arg0, %arg1, %arg2 : memref<?x?x6x64xbf16>, memref<?x?x2x64xf8E4M3FN>, memref<?x?x2x64xf8E4M3FN>) v_scale(%arg3 : f32) page_table(%arg4 : memref<?x?xi32>) positions(%arg5 : memref<?x?xi32>) ring tree(%arg6, %arg7 : memref<?x?xi32>, memref<?x?x?xi64>) outs(%arg8 : memref<?x?x6x64xbf16>) {softcap = 4.000000e+00 : f64}
    return
  }
  func.func @paged_prefill(%arg0: memref<?x?x6x64xbf16>, %arg1: memref<?x?x2x64xbf16>, %arg2: memref<?x?x2x64xbf16>, %arg3: memref<?xi32>, %arg4: memref<?x?xi32>, %arg5: memref<?x?x6x64xbf16>) {
    swa.attention #swa.mask<causal, window = 300, sink_tokens = 4> ins(%arg0, %arg1, %arg2 : memref<?x?x6x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>) kv_len(%arg3 : memref<?xi32>) page_table(%arg4 : memref<?x?xi32>) outs(%arg5 : memref<?x?x6x64xbf16>)
    return
  }
  func.func @append(%arg0: memref<?x?x2x64xbf16>, %arg1: memref<?x?x2x64xbf16>, %arg2: memref<?x?xi32>, %arg3: f32, %arg4: memref<?x?x2x64xf8E4M3FN>, %arg5: memref<?x?x2x64xf8E4M3FN>) {
    swa.append ins(%arg0, %arg1 : memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>) positions(%arg2 : memref<?x?xi32>) k_scale(%arg3 : f32) outs(%arg4, %arg5 : memref<?x?x2x64xf8E4M3FN>, memref<?x?x2x64xf8E4M3FN>)
    return
  }
}

