module attributes {transform.with_named_sequence} {
  // Each op says in which tiles to cut it.
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    %all = transform.structured.match attributes {every_loop} in %root
        : (!transform.any_op) -> !transform.any_op
    %0:4 = transform.structured.tile_using_for %all tile_sizes [2, 1, 24]
        : (!transform.any_op)
        -> (!transform.any_op, !transform.any_op, !transform.any_op, !transform.any_op)
    %first = transform.structured.match attributes {first_loop} in %root
        : (!transform.any_op) -> !transform.any_op
    %1:2 = transform.structured.tile_using_for %first tile_sizes [1]
        : (!transform.any_op) -> (!transform.any_op, !transform.any_op)
    transform.yield
  }
}
