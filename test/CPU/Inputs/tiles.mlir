// No size here is a whole number of vectors.

!a = memref<?x?xf32>
!t = tensor<19x21xf32>
!column = tensor<19x1xf32>
!ints = tensor<19x1xi32>

// Copies a box at (%i, %j), bounded to the rows [%begin, %end), to a corner of
// %tile, and that corner of %source to the same box.
func.func @boxes(%a: !a, %tile: !a, %source: !a, %i: i32, %j: i32, %begin: i32,
                 %end: i32) {
  %c0 = arith.constant 0 : i32
  %0 = swa.load %a[%i, %j] box [17, 21] within %begin to %end along 0 : !a -> !t
  %1 = swa.load %source[%c0, %c0] box [19, 21] : !a -> !t
  swa.store %1, %a[%i, %j] box [17, 21] within %begin to %end along 0 : !t, !a
  // The load above must not be delayed until here.
  swa.store %0, %tile[%c0, %c0] box [19, 21] : !t, !a
  return
}

// Each iteration reads both carried tiles after it has made their successors.
func.func @carried(%a: !a, %b: !a, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %x0 = swa.load %a[%c0, %c0] box [19, 21] : !a -> !t
  %y0 = swa.load %b[%c0, %c0] box [19, 21] : !a -> !t
  %0:2 = scf.for %i = %c0 to %n step %c1 iter_args(%x = %x0, %y = %y0)
      -> (!t, !t) : i32 {
    %odd = arith.trunci %i : i32 to i1
    %next = scf.if %odd -> !t {
      %sum = arith.addf %x, %y : !t
      scf.yield %sum : !t
    } else {
      %top = swa.reduce max %x : !t -> !column
      %wide = swa.broadcast %top : !column -> !t
      %loaded = swa.load %a[%i, %c0] box [19, 21] : !a -> !t
      %gap = arith.subf %wide, %loaded : !t
      scf.yield %gap : !t
    }
    scf.yield %y, %next : !t, !t
  }
  %1:3 = scf.while (%i = %c0, %x = %0#0, %y = %0#1) : (i32, !t, !t) -> (i32, !t, !t) {
    %more = arith.cmpi slt, %i, %n : i32
    scf.condition(%more) %i, %y, %x : i32, !t, !t
  } do {
  ^bb0(%i: i32, %x: !t, %y: !t):
    %next = arith.addi %i, %c1 : i32
    %gap = arith.subf %x, %y : !t
    scf.yield %next, %gap, %x : i32, !t, !t
  }
  swa.store %1#1, %a[%c0, %c0] box [19, 21] : !t, !a
  swa.store %1#2, %b[%c0, %c0] box [19, 21] : !t, !a
  return
}

// Right operands that are loaded and computed, plain and transposed.
func.func @products(%a: !a, %b: !a) {
  %c0 = arith.constant 0 : i32
  %x = swa.load %a[%c0, %c0] box [18, 22] : !a -> tensor<18x22xf32>
  %h = arith.truncf %x : tensor<18x22xf32> to tensor<18x22xbf16>
  %zero = arith.constant dense<0.0> : tensor<18x18xf32>
  %s = swa.dot %h, %h transposed, %zero
      : tensor<18x22xbf16>, tensor<18x22xbf16> -> tensor<18x18xf32>
  %r = arith.truncf %s : tensor<18x18xf32> to tensor<18x18xbf16>
  %0 = swa.dot %r, %h, %x : tensor<18x18xbf16>, tensor<18x22xbf16> -> tensor<18x22xf32>
  %top = swa.reduce max %x : tensor<18x22xf32> -> tensor<18x1xf32>
  %wide = swa.broadcast %top : tensor<18x1xf32> -> tensor<18x22xf32>
  %y = arith.subf %x, %wide : tensor<18x22xf32>
  %g = arith.truncf %y : tensor<18x22xf32> to tensor<18x22xbf16>
  %1 = swa.dot %h, %g transposed, %s
      : tensor<18x22xbf16>, tensor<18x22xbf16> -> tensor<18x18xf32>
  %2 = swa.dot %r, %g, %0 : tensor<18x18xbf16>, tensor<18x22xbf16> -> tensor<18x22xf32>
  %3 = swa.dot %1, %x, %2 : tensor<18x18xf32>, tensor<18x22xf32> -> tensor<18x22xf32>
  swa.store %3, %b[%c0, %c0] box [18, 22] : tensor<18x22xf32>, !a
  return
}

// Row 19 would divide by zero, and the rows after it gather outside the list.
func.func @idle_lanes(%list: memref<?xf32>, %a: !a, %out: !a) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %rows = arith.constant dense<19> : !ints
  %row = swa.row_index : !ints
  %left = arith.subi %rows, %row : !ints
  %entry = arith.divsi %rows, %left : !ints
  %picked = swa.gather %list[%entry] : memref<?xf32>, !ints -> !column
  %wide = swa.broadcast %picked : !column -> !t

  %x = swa.load %a[%c0, %c0] box [19, 21] : !a -> !t
  %twice = swa.concat %x, %wide : !t, !t -> tensor<38x21xf32>
  %middle = swa.slice %twice[%c1 * 5] : tensor<38x21xf32> -> !t
  %masked = swa.mask %middle from (%entry) to (%left) : !t
  %hidden = arith.cmpf one, %masked, %middle : !t
  %0 = arith.select %hidden, %wide, %middle : tensor<19x21xi1>, !t
  %1 = arith.select %hidden, %x, %wide : tensor<19x21xi1>, !t
  %2 = arith.mulf %0, %1 : !t
  %3 = swa.reduce add %2 : !t -> tensor<19x7xf32>
  swa.store %3, %out[%c0, %c0] box [19, 7] : tensor<19x7xf32>, !a
  return
}

// Adds one to the entry of each point and member, in one grid after another.
func.func @points(%a: memref<?x?x?xf32>, %m: i32, %n: i32) {
  %c0 = arith.constant 0 : i32
  %c1 = arith.constant 1 : i32
  %c3 = arith.constant 3 : i32
  %one = arith.constant dense<1.0> : tensor<1x1xf32>
  scf.for %round = %c0 to %c3 step %c1 : i32 {
    swa.grid (%i, %j) in (%m, %n) team %member of 2 {
      %0 = swa.load %a[%i, %j, %member] box [1, 1, 1]
          : memref<?x?x?xf32> -> tensor<1x1xf32>
      %1 = arith.addf %0, %one : tensor<1x1xf32>
      swa.store %1, %a[%i, %j, %member] box [1, 1, 1]
          : tensor<1x1xf32>, memref<?x?x?xf32>
    }
  }
  return
}

// Negates %a if any of its elements is below %limit. Idle lanes hold zeros.
func.func @any(%a: !a, %limit: f32) {
  %c0 = arith.constant 0 : i32
  %x = swa.load %a[%c0, %c0] box [19, 21] : !a -> !t
  %limits = swa.broadcast %limit : f32 -> !t
  %below = arith.cmpf olt, %x, %limits : !t
  %some = swa.any %below : tensor<19x21xi1>
  scf.if %some {
    %0 = arith.negf %x : !t
    swa.store %0, %a[%c0, %c0] box [19, 21] : !t, !a
  }
  return
}
