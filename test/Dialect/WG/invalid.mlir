// RUN: swa-opt %s --split-input-file --verify-diagnostics

// expected-error @below {{expected a 2-D tile of 8-, 16- or 32-bit floats}}
func.func private @f64_ring(!wg.ring<tensor<64x64xf64>>)

// -----

// expected-error @below {{expected a multiple of 8 rows, each a multiple of 32 bytes}}
func.func private @short_rows(!wg.ring<tensor<64x8xf16>>)

// -----

// expected-error @below {{a buffer has 32 rows; expected a multiple of 8 that holds}}
func.func private @slice_beyond_buffer(!wg.buffer<tensor<64x64xf16> of 32>)

// -----

func.func @no_kernel() {
  // expected-error @below {{expected a 'gpu.func' kernel}}
  wg.launch @no_kernel()
  return
}

// -----

gpu.module @m {
  gpu.func @k(%i: i32) kernel {
    wg.roles producers {
    } consumers 1 {
    }
    gpu.return
  }
}
func.func @wrong_operands(%x: f32) {
  // expected-error @below {{passes ('f32'); expected ('i32')}}
  wg.launch @m::@k(%x : f32)
  return
}

// -----

func.func @absent_binary() {
  // expected-error @below {{launches @m::@k, which is absent}}
  wg.launch @m::@k() {plan = #wg.plan<threads 128 shared_bytes 0>}
  return
}

// -----

func.func @pointer_of_scalar(%i: i32) {
  // expected-error @below {{has no operand that fits}}
  wg.launch @m::@k(%i : i32) {plan = #wg.plan<threads 128 shared_bytes 0 : <pointer of 0>>}
  return
}

// -----

gpu.module @m {
  gpu.func @five_producers() kernel {
    // expected-error @below {{has 5 producers; expected at most 4}}
    wg.roles producers {}, {}, {}, {}, {} consumers 1 {}
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @work_after_roles() kernel {
    // expected-error @below {{is not the last op of its kernel}}
    wg.roles producers {
    } consumers 1 {
    }
    %c = arith.constant 0 : i32
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @member_in_producer() kernel {
    wg.roles producers {
      // expected-error @below {{is not in the consumers of a 'wg.roles'}}
      %m = wg.member
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @prefetch_in_consumer(%a: memref<?x64xf16>, %i: i32) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{is not in a producer of a 'wg.roles'}}
      wg.prefetch %a[%i, %i] box [64, 64] : memref<?x64xf16>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @wait_outside_roles(%b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    // expected-error @below {{is not in a role of a 'wg.roles'}}
    wg.wait %b : !wg.buffer<tensor<64x64xf16> of 64>
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @ring_as_value(%c: i1) kernel {
    // expected-error @below {{is used by 'arith.select'}}
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    %r = arith.select %c, %ring, %ring : !wg.ring<tensor<64x64xf16>>
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @nobody_reads() kernel {
    // expected-error @below {{needs one role that fills it and another that reads it}}
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @two_producers_read() kernel {
    // expected-error @below {{has 2 readers; expected one, or the consumers and then a producer}}
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
    }, {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
    }, {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 1 {}
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @team_fills_one_buffer() kernel {
    // expected-error @below {{is written by several warpgroups; expected it to be dealt}}
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 2 {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @publish_received() kernel {
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
      // expected-error @below {{expected the result of a 'wg.acquire'}}
      wg.publish %b : !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 1 {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @copy_into_received(%a: memref<?x64xf16>, %i: i32) kernel {
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
      // expected-error @below {{expected the result of a 'wg.acquire' to fill}}
      wg.copy %a[%i, %i] box [64, 64] into %b at 0 : memref<?x64xf16>, !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 1 {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @copy_at_odd_row(%a: memref<?x64xf16>, %i: i32) kernel {
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
      // expected-error @below {{starts at row 4; expected a multiple of 8 below 64}}
      wg.copy %a[%i, %i] box [8, 64] into %b at 4 : memref<?x64xf16>, !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 1 {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @copy_past_buffer(%a: memref<?x64xf16>, %i: i32) kernel {
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
      // expected-error @below {{box is [64, 64]; expected positive sizes that fit}}
      wg.copy %a[%i, %i] box [64, 64] into %b at 8 : memref<?x64xf16>, !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 1 {
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @prefetch_lacks_index(%a: memref<?x64xf16>, %i: i32) kernel {
    wg.roles producers {
      // expected-error @below {{has 1 indices and 2 sizes; expected 2}}
      wg.prefetch %a[%i] box [64, 64] : memref<?x64xf16>
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @store_to_odd_stride(%a: memref<?x65xf16>, %i: i32, %b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
      // expected-error @below {{a last stride of 1 and others of a multiple of 16 bytes}}
      wg.store %b, %a[%i, %i] box [64, 64] : !wg.buffer<tensor<64x64xf16> of 64>, memref<?x65xf16>
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @convert_from_f16(%b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
      // expected-error @below {{expected fp8 rows that fit in 16-bit ones}}
      wg.convert %b into %b : !wg.buffer<tensor<64x64xf16> of 64>, !wg.buffer<tensor<64x64xf16> of 64>
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @receive_from_argument(%ring: !wg.ring<tensor<64x64xf16>>) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{expected the result of a 'wg.ring'}}
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x64xf16> of 64>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @receive_other_width() kernel {
    %ring = wg.ring stages 2 : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
      %b = wg.acquire %ring : !wg.ring<tensor<64x64xf16>>
    } consumers 1 {
      // expected-error @below {{expected rows of}}
      %b = wg.receive %ring : !wg.ring<tensor<64x64xf16>> -> !wg.buffer<tensor<64x32xf16> of 64>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @slice_by_odd_step(%i: i32, %b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    // expected-error @below {{'step' is 4; expected a multiple of 8}}
    %s = wg.slice %b[%i * 4] : !wg.buffer<tensor<64x64xf16> of 64> -> !wg.buffer<tensor<64x64xf16> of 64>
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @mixed_factors(%t: tensor<64x64xbf16>, %b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{expected 16- or 32-bit factors of one type and an f32 tile}}
      %f = wg.mma %t, %b : tensor<64x64xbf16>, !wg.buffer<tensor<64x64xf16> of 64> -> !wg.future<tensor<64x64xf32>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @short_product(%t: tensor<32x64xf16>, %b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{expected 64 or 128 rows, a multiple of 16 terms and at most 352 columns}}
      %f = wg.mma %t, %b : tensor<32x64xf16>, !wg.buffer<tensor<64x64xf16> of 64> -> !wg.future<tensor<32x64xf32>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @never_awaited(%b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{is not awaited exactly once}}
      %f = wg.mma %b, %b : !wg.buffer<tensor<64x64xf16> of 64>, !wg.buffer<tensor<64x64xf16> of 64> -> !wg.future<tensor<64x64xf32>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @awaited_in_branch(%c: i1, %b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
    } consumers 1 {
      %f = wg.mma %b, %b : !wg.buffer<tensor<64x64xf16> of 64>, !wg.buffer<tensor<64x64xf16> of 64> -> !wg.future<tensor<64x64xf32>>
      scf.if %c {
        // expected-error @below {{expected a 'wg.mma' of the same block}}
        %t = wg.await %f : !wg.future<tensor<64x64xf32>>
      }
    }
    gpu.return
  }
}

// -----

// expected-error @below {{each a multiple of 32 bytes, or of 32 f32}}
func.func private @short_f32_rows(!wg.ring<tensor<64x16xf32>>)

// -----

gpu.module @m {
  gpu.func @dealt_and_joint() kernel {
    // expected-error @below {{is dealt and joint; expected one at most}}
    %ring = wg.ring stages 1 dealt joint : !wg.ring<tensor<64x64xf16>>
    wg.roles producers {
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @transposed_registers(%t: tensor<64x64xf16>, %b: !wg.buffer<tensor<64x64xf16> of 64>) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{transposes 'lhs'; expected it in a buffer}}
      %f = wg.mma %t transposed, %b : tensor<64x64xf16>, !wg.buffer<tensor<64x64xf16> of 64> -> !wg.future<tensor<64x64xf32>>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @columns_of_another_buffer(%b: !wg.buffer<tensor<64x128xf16> of 128>, %i: i32) kernel {
    wg.roles producers {
    } consumers 1 {
      // expected-error @below {{expected columns of}}
      %s = wg.slice %b columns[%i * 64] : !wg.buffer<tensor<64x128xf16> of 128> -> !wg.buffer<tensor<64x64xf16> of 64>
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @add_f16(%b: !wg.buffer<tensor<64x64xf16> of 64>, %a: memref<64x64xf16>, %i: i32) kernel {
    wg.roles producers {
      // expected-error @below {{adds; expected an array of f32, and no bounds}}
      wg.store add %b, %a[%i, %i] box [64, 64] : !wg.buffer<tensor<64x64xf16> of 64>, memref<64x64xf16>
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @m {
  gpu.func @counter_rank(%turns: memref<2x2xi32>, %i: i32) kernel {
    wg.roles producers {
      // expected-error @below {{has 1 indices for its counter; expected 2}}
      wg.wait_for %turns[%i], %i : memref<2x2xi32>
    } consumers 1 {
    }
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @widener_that_fetches(%a: memref<64x64xf16>, %i: i32) kernel {
    // expected-error @below {{expected a first producer that only converts}}
    wg.roles producers {
      wg.prefetch %a[%i, %i] box [64, 64] : memref<64x64xf16>
    } consumers 1 {
    } {widener}
    gpu.return
  }
}

// -----

!array = memref<?x16x1x64xf16>
!ring = !wg.ring<tensor<520x64xf16>>
!buffer = !wg.buffer<tensor<520x64xf16> of 520>
gpu.module @kernels {
  gpu.func @too_many_rows(%a: !array, %i: i32, %wanted: i1) kernel {
    %ring = wg.ring stages 1 : !ring
    wg.roles producers {
      %buffer = wg.acquire %ring : !ring
      // expected-error @below {{copies 520 rows; expected at most 512}}
      wg.copy_rows 520 of %a head %i column %i into %buffer at 0 : !array, !buffer {
      ^bb0(%row: i32):
        swa.yield %wanted, %i, %row : i1, i32, i32
      }
    } consumers 1 {
      %buffer = wg.receive %ring : !ring -> !buffer
    }
    gpu.return
  }
}
