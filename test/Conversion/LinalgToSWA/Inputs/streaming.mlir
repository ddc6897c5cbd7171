// What torch-mlir makes of `streaming` in export.py.

#map = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d3, d4)>
#map1 = affine_map<(d0, d1, d2, d3, d4) -> (d0, d1, d2, d3, d4)>
#map2 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, d3)>
#map3 = affine_map<(d0) -> (d0)>
#map4 = affine_map<(d0, d1) -> (d1)>
#map5 = affine_map<(d0, d1) -> (d0, 0)>
#map6 = affine_map<(d0, d1) -> (d0, d1)>
#map7 = affine_map<(d0, d1, d2, d3) -> (d2, d3)>
#map8 = affine_map<(d0, d1, d2, d3) -> ()>
#map9 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2)>
#map10 = affine_map<(d0, d1, d2, d3) -> (d0, d1, d2, 0)>
module {
  func.func @main(%arg0: tensor<2x4x12x64xf32>, %arg1: tensor<2x2x20x64xf32>, %arg2: tensor<2x2x20x64xf32>) -> tensor<2x4x12x64xf32> {
    %c5_i64 = arith.constant 5 : i64
    %c8_i64 = arith.constant 8 : i64
    %c0_i64 = arith.constant 0 : i64
    %c2_i64 = arith.constant 2 : i64
    %cst = arith.constant 0.000000e+00 : f32
    %true = arith.constant true
    %cst_0 = arith.constant 0xFF800000 : f32
    %cst_1 = arith.constant dense<0xFF800000> : tensor<f32>
    %cst_2 = arith.constant 8.000000e+00 : f32
    %0 = tensor.empty() : tensor<2x2x2x20x64xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%arg1 : tensor<2x2x20x64xf32>) outs(%0 : tensor<2x2x2x20x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x2x20x64xf32>
    %collapsed = tensor.collapse_shape %1 [[0], [1, 2], [3], [4]] : tensor<2x2x2x20x64xf32> into tensor<2x4x20x64xf32>
    %2 = tensor.empty() : tensor<2x4x64x20xf32>
    %transposed = linalg.transpose ins(%collapsed : tensor<2x4x20x64xf32>) outs(%2 : tensor<2x4x64x20xf32>) permutation = [0, 1, 3, 2] 
    %collapsed_3 = tensor.collapse_shape %arg0 [[0, 1], [2], [3]] : tensor<2x4x12x64xf32> into tensor<8x12x64xf32>
    %collapsed_4 = tensor.collapse_shape %transposed [[0, 1], [2], [3]] : tensor<2x4x64x20xf32> into tensor<8x64x20xf32>
    %3 = tensor.empty() : tensor<8x12x20xf32>
    %4 = linalg.fill ins(%cst : f32) outs(%3 : tensor<8x12x20xf32>) -> tensor<8x12x20xf32>
    %5 = linalg.batch_matmul ins(%collapsed_3, %collapsed_4 : tensor<8x12x64xf32>, tensor<8x64x20xf32>) outs(%4 : tensor<8x12x20xf32>) -> tensor<8x12x20xf32>
    %expanded = tensor.expand_shape %5 [[0, 1], [2], [3]] output_shape [2, 4, 12, 20] : tensor<8x12x20xf32> into tensor<2x4x12x20xf32>
    %6 = tensor.empty() : tensor<2x4x12x20xf32>
    %7 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%expanded : tensor<2x4x12x20xf32>) outs(%6 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %out: f32):
      %38 = arith.divf %in, %cst_2 : f32
      linalg.yield %38 : f32
    } -> tensor<2x4x12x20xf32>
    %8 = tensor.empty() : tensor<12xi64>
    %9 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel"]} outs(%8 : tensor<12xi64>) {
    ^bb0(%out: i64):
      %38 = linalg.index 0 : index
      %39 = arith.index_cast %38 : index to i64
      %40 = arith.addi %39, %c8_i64 : i64
      linalg.yield %40 : i64
    } -> tensor<12xi64>
    %expanded_5 = tensor.expand_shape %9 [[0, 1]] output_shape [12, 1] : tensor<12xi64> into tensor<12x1xi64>
    %10 = tensor.empty() : tensor<20xi64>
    %11 = linalg.generic {indexing_maps = [#map3], iterator_types = ["parallel"]} outs(%10 : tensor<20xi64>) {
    ^bb0(%out: i64):
      %38 = linalg.index 0 : index
      %39 = arith.index_cast %38 : index to i64
      linalg.yield %39 : i64
    } -> tensor<20xi64>
    %12 = tensor.empty() : tensor<12x20xi1>
    %13 = linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel"]} ins(%11, %expanded_5 : tensor<20xi64>, tensor<12x1xi64>) outs(%12 : tensor<12x20xi1>) {
    ^bb0(%in: i64, %in_10: i64, %out: i1):
      %38 = arith.cmpi sle, %in, %in_10 : i64
      linalg.yield %38 : i1
    } -> tensor<12x20xi1>
    %14 = tensor.empty() : tensor<12x1xi64>
    %15 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel"]} ins(%expanded_5 : tensor<12x1xi64>) outs(%14 : tensor<12x1xi64>) {
    ^bb0(%in: i64, %out: i64):
      %38 = arith.subi %in, %c5_i64 : i64
      linalg.yield %38 : i64
    } -> tensor<12x1xi64>
    %16 = linalg.generic {indexing_maps = [#map4, #map5, #map6], iterator_types = ["parallel", "parallel"]} ins(%11, %15 : tensor<20xi64>, tensor<12x1xi64>) outs(%12 : tensor<12x20xi1>) {
    ^bb0(%in: i64, %in_10: i64, %out: i1):
      %38 = arith.cmpi sgt, %in, %in_10 : i64
      linalg.yield %38 : i1
    } -> tensor<12x20xi1>
    %17 = tensor.empty() : tensor<20xi1>
    %18 = linalg.generic {indexing_maps = [#map3, #map3], iterator_types = ["parallel"]} ins(%11 : tensor<20xi64>) outs(%17 : tensor<20xi1>) {
    ^bb0(%in: i64, %out: i1):
      %38 = arith.cmpi slt, %in, %c2_i64 : i64
      linalg.yield %38 : i1
    } -> tensor<20xi1>
    %19 = linalg.generic {indexing_maps = [#map6, #map4, #map6], iterator_types = ["parallel", "parallel"]} ins(%16, %18 : tensor<12x20xi1>, tensor<20xi1>) outs(%12 : tensor<12x20xi1>) {
    ^bb0(%in: i1, %in_10: i1, %out: i1):
      %38 = arith.ori %in, %in_10 : i1
      linalg.yield %38 : i1
    } -> tensor<12x20xi1>
    %20 = linalg.generic {indexing_maps = [#map6, #map6, #map6], iterator_types = ["parallel", "parallel"]} ins(%13, %19 : tensor<12x20xi1>, tensor<12x20xi1>) outs(%12 : tensor<12x20xi1>) {
    ^bb0(%in: i1, %in_10: i1, %out: i1):
      %38 = arith.andi %in, %in_10 : i1
      linalg.yield %38 : i1
    } -> tensor<12x20xi1>
    %21 = linalg.generic {indexing_maps = [#map6, #map6], iterator_types = ["parallel", "parallel"]} ins(%20 : tensor<12x20xi1>) outs(%12 : tensor<12x20xi1>) {
    ^bb0(%in: i1, %out: i1):
      %38 = arith.xori %in, %true : i1
      linalg.yield %38 : i1
    } -> tensor<12x20xi1>
    %22 = linalg.generic {indexing_maps = [#map7, #map8, #map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%21, %cst_1, %7 : tensor<12x20xi1>, tensor<f32>, tensor<2x4x12x20xf32>) outs(%6 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: i1, %in_10: f32, %in_11: f32, %out: f32):
      %38 = arith.select %in, %in_10, %in_11 : f32
      linalg.yield %38 : f32
    } -> tensor<2x4x12x20xf32>
    %23 = tensor.empty() : tensor<2x4x12xi64>
    %24 = linalg.fill ins(%c0_i64 : i64) outs(%23 : tensor<2x4x12xi64>) -> tensor<2x4x12xi64>
    %25 = tensor.empty() : tensor<2x4x12xf32>
    %26 = linalg.fill ins(%cst_0 : f32) outs(%25 : tensor<2x4x12xf32>) -> tensor<2x4x12xf32>
    %27:2 = linalg.generic {indexing_maps = [#map2, #map9, #map9], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%22 : tensor<2x4x12x20xf32>) outs(%26, %24 : tensor<2x4x12xf32>, tensor<2x4x12xi64>) {
    ^bb0(%in: f32, %out: f32, %out_10: i64):
      %38 = linalg.index 3 : index
      %39 = arith.index_cast %38 : index to i64
      %40 = arith.maximumf %in, %out : f32
      %41 = arith.cmpf ogt, %in, %out : f32
      %42 = arith.select %41, %39, %out_10 : i64
      linalg.yield %40, %42 : f32, i64
    } -> (tensor<2x4x12xf32>, tensor<2x4x12xi64>)
    %expanded_6 = tensor.expand_shape %27#0 [[0], [1], [2, 3]] output_shape [2, 4, 12, 1] : tensor<2x4x12xf32> into tensor<2x4x12x1xf32>
    %28 = linalg.generic {indexing_maps = [#map2, #map10, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%22, %expanded_6 : tensor<2x4x12x20xf32>, tensor<2x4x12x1xf32>) outs(%6 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %38 = arith.subf %in, %in_10 : f32
      linalg.yield %38 : f32
    } -> tensor<2x4x12x20xf32>
    %29 = linalg.generic {indexing_maps = [#map2, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%28 : tensor<2x4x12x20xf32>) outs(%6 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %out: f32):
      %38 = math.exp %in : f32
      linalg.yield %38 : f32
    } -> tensor<2x4x12x20xf32>
    %30 = tensor.empty() : tensor<2x4x12x1xf32>
    %31 = linalg.fill ins(%cst : f32) outs(%30 : tensor<2x4x12x1xf32>) -> tensor<2x4x12x1xf32>
    %32 = linalg.generic {indexing_maps = [#map2, #map10], iterator_types = ["parallel", "parallel", "parallel", "reduction"]} ins(%29 : tensor<2x4x12x20xf32>) outs(%31 : tensor<2x4x12x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %38 = arith.addf %in, %out : f32
      linalg.yield %38 : f32
    } -> tensor<2x4x12x1xf32>
    %33 = linalg.generic {indexing_maps = [#map2, #map10, #map2], iterator_types = ["parallel", "parallel", "parallel", "parallel"]} ins(%29, %32 : tensor<2x4x12x20xf32>, tensor<2x4x12x1xf32>) outs(%6 : tensor<2x4x12x20xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %38 = arith.divf %in, %in_10 : f32
      linalg.yield %38 : f32
    } -> tensor<2x4x12x20xf32>
    %34 = linalg.generic {indexing_maps = [#map, #map1], iterator_types = ["parallel", "parallel", "parallel", "parallel", "parallel"]} ins(%arg2 : tensor<2x2x20x64xf32>) outs(%0 : tensor<2x2x2x20x64xf32>) {
    ^bb0(%in: f32, %out: f32):
      linalg.yield %in : f32
    } -> tensor<2x2x2x20x64xf32>
    %collapsed_7 = tensor.collapse_shape %33 [[0, 1], [2], [3]] : tensor<2x4x12x20xf32> into tensor<8x12x20xf32>
    %collapsed_8 = tensor.collapse_shape %34 [[0, 1, 2], [3], [4]] : tensor<2x2x2x20x64xf32> into tensor<8x20x64xf32>
    %35 = tensor.empty() : tensor<8x12x64xf32>
    %36 = linalg.fill ins(%cst : f32) outs(%35 : tensor<8x12x64xf32>) -> tensor<8x12x64xf32>
    %37 = linalg.batch_matmul ins(%collapsed_7, %collapsed_8 : tensor<8x12x20xf32>, tensor<8x20x64xf32>) outs(%36 : tensor<8x12x64xf32>) -> tensor<8x12x64xf32>
    %expanded_9 = tensor.expand_shape %37 [[0, 1], [2], [3]] output_shape [2, 4, 12, 64] : tensor<8x12x64xf32> into tensor<2x4x12x64xf32>
    return %expanded_9 : tensor<2x4x12x64xf32>
  }
}
