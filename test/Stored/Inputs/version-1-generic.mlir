"builtin.module"() ({
  "func.func"() <{function_type = (memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x32x128xbf16>, memref<?x32x?xf32>, memref<?x?x32x128xbf16>, memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x32x16xbf16>, memref<?x?x4x16x128xf32>) -> (), sym_name = "training"}> ({
  ^bb0(%arg32: memref<?x?x32x128xbf16>, %arg33: memref<?x?x8x128xbf16>, %arg34: memref<?x?x8x128xbf16>, %arg35: memref<?x?x32x128xbf16>, %arg36: memref<?x32x?xf32>, %arg37: memref<?x?x32x128xbf16>, %arg38: memref<?x?x32x128xbf16>, %arg39: memref<?x?x8x128xbf16>, %arg40: memref<?x?x8x128xbf16>, %arg41: memref<?x?x32x16xbf16>, %arg42: memref<?x?x4x16x128xf32>):
    "swa.attention"(%arg32, %arg33, %arg34, %arg35, %arg36) <{mask = #swa.mask<causal, window = 1024, sink_tokens = 4>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1>}> : (memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x32x128xbf16>, memref<?x32x?xf32>) -> ()
    "swa.attention_backward"(%arg32, %arg33, %arg34, %arg35, %arg36, %arg37, %arg38, %arg39, %arg40, %arg41, %arg42) <{mask = #swa.mask<causal, window = 1024, sink_tokens = 4>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 0, 0, 0, 1, 1, 0>}> : (memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x32x128xbf16>, memref<?x32x?xf32>, memref<?x?x32x128xbf16>, memref<?x?x32x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x8x128xbf16>, memref<?x?x32x16xbf16>, memref<?x?x4x16x128xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<?x?x6x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?xi32>, memref<6xf32>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?xi32>, memref<?x?x6x64xbf16>, memref<?x6x?xf32>, memref<?x?x?x6x72xf32>) -> (), sym_name = "dense"}> ({
  ^bb0(%arg21: memref<?x?x6x64xbf16>, %arg22: memref<?x?x2x64xbf16>, %arg23: memref<?x?x2x64xbf16>, %arg24: memref<?xi32>, %arg25: memref<6xf32>, %arg26: memref<?x?x2x64xbf16>, %arg27: memref<?x?x2x64xbf16>, %arg28: memref<?x?xi32>, %arg29: memref<?x?x6x64xbf16>, %arg30: memref<?x6x?xf32>, %arg31: memref<?x?x?x6x72xf32>):
    "swa.decode"(%arg21, %arg22, %arg23, %arg24, %arg25, %arg26, %arg27, %arg28, %arg29, %arg30, %arg31) <{mask = #swa.mask<causal>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 1, 0, 0, 1, 1, 1, 0, 0, 0, 1, 0, 0, 1, 1, 1>}> : (memref<?x?x6x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?xi32>, memref<6xf32>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?xi32>, memref<?x?x6x64xbf16>, memref<?x6x?xf32>, memref<?x?x?x6x72xf32>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<?x?x6x64xbf16>, memref<?x?x2x64xf8E4M3FN>, memref<?x?x2x64xf8E4M3FN>, f32, memref<?x?xi32>, memref<?x?xi32>, memref<?x?xi32>, memref<?x?x?xi64>, memref<?x?x6x64xbf16>) -> (), sym_name = "tree_in_a_paged_ring"}> ({
  ^bb0(%arg12: memref<?x?x6x64xbf16>, %arg13: memref<?x?x2x64xf8E4M3FN>, %arg14: memref<?x?x2x64xf8E4M3FN>, %arg15: f32, %arg16: memref<?x?xi32>, %arg17: memref<?x?xi32>, %arg18: memref<?x?xi32>, %arg19: memref<?x?x?xi64>, %arg20: memref<?x?x6x64xbf16>):
    "swa.decode"(%arg12, %arg13, %arg14, %arg15, %arg16, %arg17, %arg18, %arg19, %arg20) <{mask = #swa.mask<causal, window = 150, sink_tokens = 3>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 0, 0>, ring, softcap = 4.000000e+00 : f64}> : (memref<?x?x6x64xbf16>, memref<?x?x2x64xf8E4M3FN>, memref<?x?x2x64xf8E4M3FN>, f32, memref<?x?xi32>, memref<?x?xi32>, memref<?x?xi32>, memref<?x?x?xi64>, memref<?x?x6x64xbf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<?x?x6x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?xi32>, memref<?x?xi32>, memref<?x?x6x64xbf16>) -> (), sym_name = "paged_prefill"}> ({
  ^bb0(%arg6: memref<?x?x6x64xbf16>, %arg7: memref<?x?x2x64xbf16>, %arg8: memref<?x?x2x64xbf16>, %arg9: memref<?xi32>, %arg10: memref<?x?xi32>, %arg11: memref<?x?x6x64xbf16>):
    "swa.attention"(%arg6, %arg7, %arg8, %arg9, %arg10, %arg11) <{mask = #swa.mask<causal, window = 300, sink_tokens = 4>, operandSegmentSizes = array<i32: 1, 1, 1, 0, 1, 0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 0>}> : (memref<?x?x6x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?xi32>, memref<?x?xi32>, memref<?x?x6x64xbf16>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
  "func.func"() <{function_type = (memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, memref<?x?xi32>, f32, memref<?x?x2x64xf8E4M3FN>, memref<?x?x2x64xf8E4M3FN>) -> (), sym_name = "append"}> ({
  ^bb0(%arg0: memref<?x?x2x64xbf16>, %arg1: memref<?x?x2x64xbf16>, %arg2: memref<?x?xi32>, %arg3: f32, %arg4: memref<?x?x2x64xf8E4M3FN>, %arg5: memref<?x?x2x64xf8E4M3FN>):
    "swa.append"(%arg0, %arg1, %arg3, %arg2, %arg4, %arg5) <{operandSegmentSizes = array<i32: 1, 1, 1, 0, 0, 1, 1, 1>}> : (memref<?x?x2x64xbf16>, memref<?x?x2x64xbf16>, f32, memref<?x?xi32>, memref<?x?x2x64xf8E4M3FN>, memref<?x?x2x64xf8E4M3FN>) -> ()
    "func.return"() : () -> ()
  }) : () -> ()
}) : () -> ()

