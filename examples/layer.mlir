// Attention among other ops. The host doubles the queries and loops over the
// batch, and each sequence launches a kernel.

!x = tensor<2x200x4x64xf16>
!sequence = tensor<1x200x4x64xf16>
#mask = #swa.mask<causal, window = 16, sink_tokens = 4>

func.func @layer(%q: !x, %k: !x, %v: !x, %out: !x) -> !x attributes {swa.reference = @meaning} {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %room = tensor.empty() : !x
  %doubled = linalg.add ins(%q, %q : !x, !x) outs(%room : !x) -> !x
  %all = scf.for %b = %c0 to %c2 step %c1 iter_args(%done = %out) -> !x {
    %qb = tensor.extract_slice %doubled[%b, 0, 0, 0] [1, 200, 4, 64] [1, 1, 1, 1] : !x to !sequence
    %kb = tensor.extract_slice %k[%b, 0, 0, 0] [1, 200, 4, 64] [1, 1, 1, 1] : !x to !sequence
    %vb = tensor.extract_slice %v[%b, 0, 0, 0] [1, 200, 4, 64] [1, 1, 1, 1] : !x to !sequence
    %ob = tensor.extract_slice %done[%b, 0, 0, 0] [1, 200, 4, 64] [1, 1, 1, 1] : !x to !sequence
    %one = swa.attention #mask ins(%qb, %kb, %vb : !sequence, !sequence, !sequence)
        outs(%ob : !sequence) {scale = 0.125} -> !sequence
    %more = tensor.insert_slice %one into %done[%b, 0, 0, 0] [1, 200, 4, 64] [1, 1, 1, 1]
        : !sequence into !x
    scf.yield %more : !x
  }
  return %all : !x
}

// What `swa-run --verify` compares it with.
func.func @meaning(%q: !x, %k: !x, %v: !x, %out: !x) -> !x {
  %all = swa.attention #mask ins(%q, %k, %v : !x, !x, !x) outs(%out : !x) {scale = 0.25} -> !x
  return %all : !x
}
