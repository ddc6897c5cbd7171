// What torch-mlir makes of `constant_bias` in export.py.

#map = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map2 = affine_map<(d0, d1, d2) -> (d0, d1, d2)>
#map3 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map4 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map6 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<2x4x12x64xf16>, %arg1: tensor<2x2x20x64xf16>, %arg2: tensor<2x2x20x64xf16>) -> tensor<2x4x12x64xf16> {
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense_resource<torch_tensor_12_20_torch.float16> : tensor<12x20xf16>
    %cst_2 = arith.constant 1.250000e-01 : f16
    %cst_3 = arith.constant 2.000000e+00 : f16
    %0 = tensor.empty() : tensor<2x2x2x20x64xf16>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%arg1 : tensor<2x2x20x64xf16>) outs(%0 : tensor<2x2x2x20x64xf16>) {
    ^bb0(%in: f16, %out: f16):
      linalg.yield %in : f16
    } -> tensor<2x2x2x20x64xf16>
    %collapsed = tensor.collapse_shape %1 [[0], [1, 2], [3], [4]] : tensor<2x2x2x20x64xf16> into tensor<2x4x20x64xf16>
    %2 = tensor.empty() : tensor<2x4x64x20xf16>
    %transposed = linalg.transpose ins(%collapsed : tensor<2x4x20x64xf16>) outs(%2 : tensor<2x4x64x20xf16>) permutation = [0, 1, 3, 2] 
    %collapsed_4 = tensor.collapse_shape %arg0 [[0, 1], [2], [3]] : tensor<2x4x12x64xf16> into tensor<8x12x64xf16>
    %collapsed_5 = tensor.collapse_shape %transposed [[0, 1], [2], [3]] : tensor<2x4x64x20xf16> into tensor<8x64x20xf16>
    %3 = tensor.empty() : tensor<8x12x20xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<8x12x20xf32>) -> tensor<8x12x20xf32>
    %5 = linalg.batch_matmul ins(%collapsed_4, %collapsed_5 : tensor<8x12x64xf16>, tensor<8x64x20xf16>) outs(%4 : tensor<8x12x20xf32>) -> tensor<8x12x20xf32>
    %6 = tensor.empty() : tensor<8x12x20xf16>
    %7 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%5 : tensor<8x12x20xf32>) outs(%6 : tensor<8x12x20xf16>) {
    ^bb0(%in: f32, %out: f16):
      %34 = arith.truncf %in : f32 to f16
      linalg.yield %34 : f16
    } -> tensor<8x12x20xf16>
    %expanded = tensor.expand_shape %7 [[0, 1], [2], [3]] output_shape [2, 4, 12, 20] : tensor<8x12x20xf16> into tensor<2x4x12x20xf16>
    %8 = tensor.empty() : tensor<2x4x12x20xf16>
    %9 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x4x12x20xf16>) outs(%8 : tensor<2x4x12x20xf16>) {
    ^bb0(%in: f16, %out: f16):
      %34 = arith.mulf %in, %cst_2 : f16
      linalg.yield %34 : f16
    } -> tensor<2x4x12x20xf16>
    %10 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%9 : tensor<2x4x12x20xf16>) outs(%8 : tensor<2x4x12x20xf16>) {
    ^bb0(%in: f16, %out: f16):
      %34 = arith.divf %in, %cst_3 : f16
      linalg.yield %34 : f16
    } -> tensor<2x4x12x20xf16>
    %11 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%10 : tensor<2x4x12x20xf16>) outs(%8 : tensor<2x4x12x20xf16>) {
    ^bb0(%in: f16, %out: f16):
      %34 = math.tanh %in : f16
      linalg.yield %34 : f16
    } -> tensor<2x4x12x20xf16>
    %12 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%11 : tensor<2x4x12x20xf16>) outs(%8 : tensor<2x4x12x20xf16>) {
    ^bb0(%in: f16, %out: f16):
      %34 = arith.mulf %in, %cst_3 : f16
      linalg.yield %34 : f16
    } -> tensor<2x4x12x20xf16>
    %13 = linalg.generic {indexing_maps = [#map3, #map4, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%12, %cst_1 : tensor<2x4x12x20xf16>, tensor<12x20xf16>) outs(%8 : tensor<2x4x12x20xf16>) {
    ^bb0(%in: f16, %in_10: f16, %out: f16):
      %34 = arith.addf %in, %in_10 : f16
      linalg.yield %34 : f16
    } -> tensor<2x4x12x20xf16>
    %14 = tensor.empty() : tensor<2x4x12x20xf32>
    %15 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%13 : tensor<2x4x12x20xf16>) outs(%14 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f16, %out: f32):
      %34 = arith.extf %in : f16 to f32
      linalg.yield %34 : f32
    } -> tensor<2x4x12x20xf32>
    %16 = tensor.empty() : tensor<2x4x12xi64>
    %17 = linalg.fill ins(%c0_i64 : i64) outs(%16 : tensor<2x4x12xi64>) -> tensor<2x4x12xi64>
    %18 = tensor.empty() : tensor<2x4x12xf32>
    %19 = linalg.fill ins(%cst_0 : f32) outs(%18 : tensor<2x4x12xf32>) -> tensor<2x4x12xf32>
    %20:2 = linalg.generic {indexing_maps = [#map3, #map5, #map5], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%15 : tensor<2x4x12x20xf32>) outs(%19, %17 : tensor<2x4x12xf32>, tensor<2x4x12xi64>) {
    ^bb0(%in: f32, %out: f32, %out_10: i64):
      %34 = linalg.index 3 : index
      %35 = arith.index_cast %34 : index to i64
      %36 = arith.maximumf %in, %out : f32
      %37 = arith.cmpf ogt, %in, %out : f32
      %38 = arith.select %37, %35, %out_10 : i64
      linalg.yield %36, %38 : f32, i64
    } -> (tensor<2x4x12xf32>, tensor<2x4x12xi64>)
    %expanded_6 = tensor.expand_shape %20#0 [[0], [1], [2, 3]] output_shape [2, 4, 12, 1] : tensor<2x4x12xf32> into tensor<2x4x12x1xf32>
    %21 = linalg.generic {indexing_maps = [#map3, #map6, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%15, %expanded_6 : tensor<2x4x12x20xf32>, tensor<2x4x12x1xf32>) outs(%14 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %34 = arith.subf %in, %in_10 : f32
      linalg.yield %34 : f32
    } -> tensor<2x4x12x20xf32>
    %22 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%21 : tensor<2x4x12x20xf32>) outs(%14 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = math.exp %in : f32
      linalg.yield %34 : f32
    } -> tensor<2x4x12x20xf32>
    %23 = tensor.empty() : tensor<2x4x12x1xf32>
    %24 = linalg.fill ins(%cst : f32) outs(%23 : tensor<2x4x12x1xf32>) -> tensor<2x4x12x1xf32>
    %25 = linalg.generic {indexing_maps = [#map3, #map6], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%22 : tensor<2x4x12x20xf32>) outs(%24 : tensor<2x4x12x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %34 = arith.addf %in, %out : f32
      linalg.yield %34 : f32
    } -> tensor<2x4x12x1xf32>
    %26 = linalg.generic {indexing_maps = [#map3, #map6, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22, %25 : tensor<2x4x12x20xf32>, tensor<2x4x12x1xf32>) outs(%14 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %34 = arith.divf %in, %in_10 : f32
      linalg.yield %34 : f32
    } -> tensor<2x4x12x20xf32>
    %27 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26 : tensor<2x4x12x20xf32>) outs(%8 : tensor<2x4x12x20xf16>) {
    ^bb0(%in: f32, %out: f16):
      %34 = arith.truncf %in : f32 to f16
      linalg.yield %34 : f16
    } -> tensor<2x4x12x20xf16>
    %28 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%arg2 : tensor<2x2x20x64xf16>) outs(%0 : tensor<2x2x2x20x64xf16>) {
    ^bb0(%in: f16, %out: f16):
      linalg.yield %in : f16
    } -> tensor<2x2x2x20x64xf16>
    %collapsed_7 = tensor.collapse_shape %27 [[0, 1], [2], [3]] : tensor<2x4x12x20xf16> into tensor<8x12x20xf16>
    %collapsed_8 = tensor.collapse_shape %28 [[0, 1, 2], [3], [4]] : tensor<2x2x2x20x64xf16> into tensor<8x20x64xf16>
    %29 = tensor.empty() : tensor<8x12x64xf32>
    %30 = linalg.fill ins(%cst : f32) outs(%29 : tensor<8x12x64xf32>) -> tensor<8x12x64xf32>
    %31 = linalg.batch_matmul ins(%collapsed_7, %collapsed_8 : tensor<8x12x20xf16>, tensor<8x20x64xf16>) outs(%30 : tensor<8x12x64xf32>) -> tensor<8x12x64xf32>
    %32 = tensor.empty() : tensor<8x12x64xf16>
    %33 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel"]} ins(%31 : tensor<8x12x64xf32>) outs(%32 : tensor<8x12x64xf16>) {
    ^bb0(%in: f32, %out: f16):
      %34 = arith.truncf %in : f32 to f16
      linalg.yield %34 : f16
    } -> tensor<8x12x64xf16>
    %expanded_9 = tensor.expand_shape %33 [[0, 1], [2], [3]] output_shape [2, 4, 12, 64] : tensor<8x12x64xf16> into tensor<2x4x12x64xf16>
    return %expanded_9 : tensor<2x4x12x64xf16>
  }
}

{-#
  dialect_resources: {
    builtin: {
      torch_tensor_12_20_torch.float16: "0x0200000000000000000000000000000000000000000000FC00FC00FC00FC00FC00FC00FC00FC00FC00FC00FC000000000000000000000000000000000000000000FC00FC00FC00FC00FC00FC00FC00FC00FC00FC0000000000000000000000000000000000000000000000FC00FC00FC00FC00FC00FC00FC00FC00FC00000000000000000000000000000000000000000000000000FC00FC00FC00FC00FC00FC00FC00FC000000000000000000000000000000000000000000000000000000FC00FC00FC00FC00FC00FC00FC0000000000000000000000000000000000000000000000000000000000FC00FC00FC00FC00FC00FC00000000000000000000000000000000000000000000000000000000000000FC00FC00FC00FC00FC000000000000000000000000000000000000000000000000000000000000000000FC00FC00FC00FC0000000000000000000000000000000000000000000000000000000000000000000000FC00FC00FC00000000000000000000000000000000000000000000000000000000000000000000000000FC00FC000000000000000000000000000000000000000000000000000000000000000000000000000000FC00000000000000000000000000000000000000000000000000000000000000000000000000000000"
    }
  }
#-}
