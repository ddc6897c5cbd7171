// A layer that splits a packed QKV, attends twice, and adds the results.

!qkv = tensor<2x200x12x64xf16>
!x = tensor<2x200x4x64xf16>

func.func @layer(%qkv: !qkv, %out: !x) -> !x {
  %q = tensor.extract_slice %qkv[0, 0, 0, 0] [2, 200, 4, 64] [1, 1, 1, 1] : !qkv to !x
  %k = tensor.extract_slice %qkv[0, 0, 4, 0] [2, 200, 4, 64] [1, 1, 1, 1] : !qkv to !x
  %v = tensor.extract_slice %qkv[0, 0, 8, 0] [2, 200, 4, 64] [1, 1, 1, 1] : !qkv to !x
  %room = tensor.empty() : !x
  %near = swa.attention #swa.mask<causal, window = 16, sink_tokens = 4>
      ins(%q, %k, %v : !x, !x, !x) outs(%room : !x) -> !x
  %far = swa.attention #swa.mask<causal>
      ins(%q, %k, %v : !x, !x, !x) outs(%out : !x) -> !x
  %sum = linalg.add ins(%near, %far : !x, !x) outs(%far : !x) -> !x
  return %sum : !x
}
