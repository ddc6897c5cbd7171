// One step of decoding from pages of 16 keys, with a window and sink tokens.

!q = memref<?x?x32x128xbf16>
!pages = memref<?x16x8x128xbf16>
!table = memref<?x?xi32>
!partials = memref<?x?x?x32x136xf32>

func.func @decode(%q: !q, %k: !pages, %v: !pages, %page_table: !table,
                  %positions: !table, %out: !q, %partials: !partials) {
  swa.decode #swa.mask<causal, window = 4096, sink_tokens = 4>
      ins(%q, %k, %v : !q, !pages, !pages) page_table(%page_table : !table)
      positions(%positions : !table)
      outs(%out : !q) partials(%partials : !partials)
  return
}
