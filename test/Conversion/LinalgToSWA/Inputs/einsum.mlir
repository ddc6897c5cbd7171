// What torch-mlir makes of `einsum` in export.py.

#map = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map1 = affine_map<(d0) -> (d0)>
#map2 = affine_map<(d0, d1) -> (0, d1)>
#map3 = affine_map<(d0, d1) -> (d0, 0)>
#map4 = affine_map<(d0, d1) -> (d0, d1)>
#map5 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map6 = affine_map<(d0, d1, d2, d3) -> ()>
#map7 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map8 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<2x12x3x64xf32>, %arg1: tensor<2x20x3x64xf32>, %arg2: tensor<2x20x3x64xf32>) -> tensor<2x12x3x64xf32> {
    %c5_i64 = arith.constant 5 : i64
    %c10_i64 = arith.constant 10 : i64
    %c0_i64 = arith.constant 0 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_2 = arith.constant dense<true> : tensor<12x20xi1>
    %cst_3 = arith.constant 1.250000e-01 : f32
    %0 = tensor.empty() : tensor<2x12x3x64xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%arg0 : tensor<2x12x3x64xf32>) outs(%0 : tensor<2x12x3x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = arith.mulf %in, %cst_3 : f32
      linalg.yield %37 : f32
    } -> tensor<2x12x3x64xf32>
    %expanded = tensor.expand_shape %1 [[0], [1], [2], [3, 4]] output_shape [2, 12, 3, 64, 1] : tensor<2x12x3x64xf32> into tensor<2x12x3x64x1xf32>
    %expanded_4 = tensor.expand_shape %arg1 [[0], [1], [2], [3, 4]] output_shape [2, 20, 3, 64, 1] : tensor<2x20x3x64xf32> into tensor<2x20x3x64x1xf32>
    %2 = tensor.empty() : tensor<2x3x12x64x1xf32>
    %transposed = linalg.transpose ins(%expanded : tensor<2x12x3x64x1xf32>) outs(%2 : tensor<2x3x12x64x1xf32>) permutation = [0, 2, 1, 3, 4] 
    %collapsed = tensor.collapse_shape %transposed [[0, 1], [2], [3, 4]] : tensor<2x3x12x64x1xf32> into tensor<6x12x64xf32>
    %3 = tensor.empty() : tensor<2x3x64x20x1xf32>
    %transposed_5 = linalg.transpose ins(%expanded_4 : tensor<2x20x3x64x1xf32>) outs(%3 : tensor<2x3x64x20x1xf32>) permutation = [0, 2, 3, 1, 4] 
    %collapsed_6 = tensor.collapse_shape %transposed_5 [[0, 1], [2], [3, 4]] : tensor<2x3x64x20x1xf32> into tensor<6x64x20xf32>
    %4 = tensor.empty() : tensor<6x12x20xf32>
    %5 = linalg.fill ins(%cst : f32) outs(%4 : tensor<6x12x20xf32>) -> tensor<6x12x20xf32>
    %6 = linalg.batch_matmul ins(%collapsed, %collapsed_6 : tensor<6x12x64xf32>, tensor<6x64x20xf32>) outs(%5 : tensor<6x12x20xf32>) -> tensor<6x12x20xf32>
    %expanded_7 = tensor.expand_shape %6 [[0, 1], [2], [3, 4]] output_shape [2, 3, 12, 1, 20] : tensor<6x12x20xf32> into tensor<2x3x12x1x20xf32>
    %7 = tensor.empty() : tensor<2x3x12x20x1xf32>
    %transposed_8 = linalg.transpose ins(%expanded_7 : tensor<2x3x12x1x20xf32>) outs(%7 : tensor<2x3x12x20x1xf32>) permutation = [0, 1, 2, 4, 3] 
    %collapsed_9 = tensor.collapse_shape %transposed_8 [[0], [1], [2], [3, 4]] : tensor<2x3x12x20x1xf32> into tensor<2x3x12x20xf32>
    %8 = tensor.empty() : tensor<20xi64>
    %9 = linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel"]} outs(%8 : tensor<20xi64>) {
    ^bb0(%out: i64):
      %37 = linalg.index 0 : index
      %38 = arith.index_cast %37 : index to i64
      linalg.yield %38 : i64
    } -> tensor<20xi64>
    %expanded_10 = tensor.expand_shape %9 [[0, 1]] output_shape [1, 20] : tensor<20xi64> into tensor<1x20xi64>
    %10 = tensor.empty() : tensor<12xi64>
    %11 = linalg.generic {indexing_maps = [#map1], iterator_types = ["parallel"]} outs(%10 : tensor<12xi64>) {
    ^bb0(%out: i64):
      %37 = linalg.index 0 : index
      %38 = arith.index_cast %37 : index to i64
      linalg.yield %38 : i64
    } -> tensor<12xi64>
    %expanded_11 = tensor.expand_shape %11 [[0, 1]] output_shape [12, 1] : tensor<12xi64> into tensor<12x1xi64>
    %12 = tensor.empty() : tensor<12x20xi64>
    %13 = linalg.generic {indexing_maps = [#map2, #map3, #map4], iterator_types = ["parallel", "parallel"]} ins(%expanded_10, %expanded_11 : tensor<1x20xi64>, tensor<12x1xi64>) outs(%12 : tensor<12x20xi64>) {
    ^bb0(%in: i64, %in_20: i64, %out: i64):
      %37 = arith.subi %in, %in_20 : i64
      linalg.yield %37 : i64
    } -> tensor<12x20xi64>
    %14 = tensor.empty() : tensor<12x20xi1>
    %15 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%13 : tensor<12x20xi64>) outs(%14 : tensor<12x20xi1>) {
    ^bb0(%in: i64, %out: i1):
      %37 = arith.cmpi sle, %in, %c10_i64 : i64
      linalg.yield %37 : i1
    } -> tensor<12x20xi1>
    %16 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%15, %cst_2 : tensor<12x20xi1>, tensor<12x20xi1>) outs(%14 : tensor<12x20xi1>) {
    ^bb0(%in: i1, %in_20: i1, %out: i1):
      %37 = arith.andi %in, %in_20 : i1
      linalg.yield %37 : i1
    } -> tensor<12x20xi1>
    %17 = linalg.generic {indexing_maps = [#map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%13 : tensor<12x20xi64>) outs(%14 : tensor<12x20xi1>) {
    ^bb0(%in: i64, %out: i1):
      %37 = arith.cmpi sge, %in, %c5_i64 : i64
      linalg.yield %37 : i1
    } -> tensor<12x20xi1>
    %18 = linalg.generic {indexing_maps = [#map4, #map4, #map4], iterator_types = ["parallel", "parallel"]} ins(%17, %16 : tensor<12x20xi1>, tensor<12x20xi1>) outs(%14 : tensor<12x20xi1>) {
    ^bb0(%in: i1, %in_20: i1, %out: i1):
      %37 = arith.andi %in, %in_20 : i1
      linalg.yield %37 : i1
    } -> tensor<12x20xi1>
    %19 = tensor.empty() : tensor<2x3x12x20xf32>
    %20 = linalg.generic {indexing_maps = [#map5, #map, #map6, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%18, %collapsed_9, %cst_1 : tensor<12x20xi1>, tensor<2x3x12x20xf32>, tensor<f32>) outs(%19 : tensor<2x3x12x20xf32>) {
    ^bb0(%in: i1, %in_20: f32, %in_21: f32, %out: f32):
      %37 = arith.select %in, %in_20, %in_21 : f32
      linalg.yield %37 : f32
    } -> tensor<2x3x12x20xf32>
    %21 = tensor.empty() : tensor<2x3x12xi64>
    %22 = linalg.fill ins(%c0_i64 : i64) outs(%21 : tensor<2x3x12xi64>) -> tensor<2x3x12xi64>
    %23 = tensor.empty() : tensor<2x3x12xf32>
    %24 = linalg.fill ins(%cst_0 : f32) outs(%23 : tensor<2x3x12xf32>) -> tensor<2x3x12xf32>
    %25:2 = linalg.generic {indexing_maps = [#map, #map7, #map7], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%20 : tensor<2x3x12x20xf32>) outs(%24, %22 : tensor<2x3x12xf32>, tensor<2x3x12xi64>) {
    ^bb0(%in: f32, %out: f32, %out_20: i64):
      %37 = linalg.index 3 : index
      %38 = arith.index_cast %37 : index to i64
      %39 = arith.maximumf %in, %out : f32
      %40 = arith.cmpf ogt, %in, %out : f32
      %41 = arith.select %40, %38, %out_20 : i64
      linalg.yield %39, %41 : f32, i64
    } -> (tensor<2x3x12xf32>, tensor<2x3x12xi64>)
    %expanded_12 = tensor.expand_shape %25#0 [[0], [1], [2, 3]] output_shape [2, 3, 12, 1] : tensor<2x3x12xf32> into tensor<2x3x12x1xf32>
    %26 = linalg.generic {indexing_maps = [#map, #map8, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%20, %expanded_12 : tensor<2x3x12x20xf32>, tensor<2x3x12x1xf32>) outs(%19 : tensor<2x3x12x20xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %37 = arith.subf %in, %in_20 : f32
      linalg.yield %37 : f32
    } -> tensor<2x3x12x20xf32>
    %27 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%26 : tensor<2x3x12x20xf32>) outs(%19 : tensor<2x3x12x20xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = math.exp %in : f32
      linalg.yield %37 : f32
    } -> tensor<2x3x12x20xf32>
    %28 = tensor.empty() : tensor<2x3x12x1xf32>
    %29 = linalg.fill ins(%cst : f32) outs(%28 : tensor<2x3x12x1xf32>) -> tensor<2x3x12x1xf32>
    %30 = linalg.generic {indexing_maps = [#map, #map8], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%27 : tensor<2x3x12x20xf32>) outs(%29 : tensor<2x3x12x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %37 = arith.addf %in, %out : f32
      linalg.yield %37 : f32
    } -> tensor<2x3x12x1xf32>
    %31 = linalg.generic {indexing_maps = [#map, #map8, #map], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%27, %30 : tensor<2x3x12x20xf32>, tensor<2x3x12x1xf32>) outs(%19 : tensor<2x3x12x20xf32>) {
    ^bb0(%in: f32, %in_20: f32, %out: f32):
      %37 = arith.divf %in, %in_20 : f32
      linalg.yield %37 : f32
    } -> tensor<2x3x12x20xf32>
    %expanded_13 = tensor.expand_shape %arg2 [[0], [1], [2], [3, 4]] output_shape [2, 20, 3, 64, 1] : tensor<2x20x3x64xf32> into tensor<2x20x3x64x1xf32>
    %collapsed_14 = tensor.collapse_shape %31 [[0, 1], [2], [3]] : tensor<2x3x12x20xf32> into tensor<6x12x20xf32>
    %32 = tensor.empty() : tensor<2x3x20x64x1xf32>
    %transposed_15 = linalg.transpose ins(%expanded_13 : tensor<2x20x3x64x1xf32>) outs(%32 : tensor<2x3x20x64x1xf32>) permutation = [0, 2, 1, 3, 4] 
    %collapsed_16 = tensor.collapse_shape %transposed_15 [[0, 1], [2], [3, 4]] : tensor<2x3x20x64x1xf32> into tensor<6x20x64xf32>
    %33 = tensor.empty() : tensor<6x12x64xf32>
    %34 = linalg.fill ins(%cst : f32) outs(%33 : tensor<6x12x64xf32>) -> tensor<6x12x64xf32>
    %35 = linalg.batch_matmul ins(%collapsed_14, %collapsed_16 : tensor<6x12x20xf32>, tensor<6x20x64xf32>) outs(%34 : tensor<6x12x64xf32>) -> tensor<6x12x64xf32>
    %expanded_17 = tensor.expand_shape %35 [[0, 1], [2], [3, 4]] output_shape [2, 3, 12, 1, 64] : tensor<6x12x64xf32> into tensor<2x3x12x1x64xf32>
    %36 = tensor.empty() : tensor<2x12x3x64x1xf32>
    %transposed_18 = linalg.transpose ins(%expanded_17 : tensor<2x3x12x1x64xf32>) outs(%36 : tensor<2x12x3x64x1xf32>) permutation = [0, 2, 1, 4, 3] 
    %collapsed_19 = tensor.collapse_shape %transposed_18 [[0], [1], [2], [3, 4]] : tensor<2x12x3x64x1xf32> into tensor<2x12x3x64xf32>
    return %collapsed_19 : tensor<2x12x3x64xf32>
  }
}
