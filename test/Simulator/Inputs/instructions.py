"""Runs each modelled instruction in small kernels, and compares the bits with NumPy.

Usage: instructions.py [swa-run options]

The same cases run on the simulator and on a GPU. What they expect follows the PTX ISA's
tables and shares no code with the model. Products use small integers, so they are exact.
"""

import itertools
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

rng = np.random.default_rng(0)

ELEMENTS = {"float16": "f16", "float32": "f32", "int32": "i32"}
TENSOR_MAP = (
    "!llvm.ptr {llvm.byval = !llvm.array<128 x i8>, llvm.align = 64 : i64, nvvm.grid_constant}"
)
PROXY_FENCE = (
    "nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}"
)
SHARED_BYTES = 40960
PROLOGUE = """
    %c0 = arith.constant 0 : i32
    %c1 = arith.constant 1 : i32
    %all = arith.constant -1 : i32
    %thread = nvvm.read.ptx.sreg.tid.x : i32
    %first = arith.cmpi eq, %thread, %c0 : i32
    %memory = llvm.mlir.addressof @memory : !shared"""


@dataclass
class Case:
    """A kernel. It takes `arrays`, by name, and must leave `expected` in the one named `out`."""

    name: str
    body: str
    arrays: dict
    expected: np.ndarray
    threads: int = 32
    maps: dict = field(default_factory=dict)  # The box and swizzle of arrays that TMA copies.
    attributes: str = ""


def memref(array):
    return f"memref<{'x'.join(map(str, array.shape))}x{ELEMENTS[array.dtype.name]}>"


def constants(**values):
    return "\n".join(f"%{name} = arith.constant {value} : i32" for name, value in values.items())


def load_own(name, type):
    """Loads this thread's element of the array `name` as `%name_value`."""
    return f"""
    %{name}_own = llvm.getelementptr %{name}[%thread] : (!global, i32) -> !global, {type}
    %{name}_value = llvm.load %{name}_own : !global -> {type}"""


def store_own(value, type):
    return f"""
    %out_own = llvm.getelementptr %out[%thread] : (!global, i32) -> !global, {type}
    llvm.store {value}, %out_own : {type}, !global"""


def copy_words(source, target, words, threads):
    """Copies between `%memory` and an array, and makes the copy visible to everything."""
    spaces = {name: "!shared" if name == "memory" else "!global" for name in (source, target)}
    address = "llvm.getelementptr %{0}[%i] : ({1}, i32) -> {1}, i32"
    return f"""
    {constants(**{f"{target}_words": words, f"{target}_step": threads})}
    scf.for %i = %thread to %{target}_words step %{target}_step : i32 {{
      %from = {address.format(source, spaces[source])}
      %to = {address.format(target, spaces[target])}
      %word = llvm.load %from : {spaces[source]} -> i32
      llvm.store %word, %to : i32, {spaces[target]}
    }}
    {PROXY_FENCE}
    nvvm.barrier0"""


def words(*shape):
    return rng.integers(-(2**31), 2**31, shape).astype(np.int32)


def swizzled(offsets, span):
    """Byte offsets under CuTe's Swizzle<log2(span / 16), 4, 3>."""
    chunks = max(span // 16, 1)
    return offsets ^ (offsets // 128 % chunks * 16)


def warp_cases():
    lanes = np.arange(32)
    values = words(2, 32)
    for kind, operand, width in [
        ("bfly", 1, 32),
        ("bfly", 18, 32),
        ("bfly", 9, 8),
        ("idx", 0, 32),
        ("idx", 37, 32),
        ("idx", 6, 4),
    ]:
        start = lanes // width * width
        source = lanes ^ operand if kind == "bfly" else start + operand % width
        source = np.where(source < start + width, source, lanes)
        body = f"""
        {constants(operand=operand, bounds=(32 - width) << 8 | 31)}
        {load_own("x", "i32")}
        %y = nvvm.shfl.sync {kind} %all, %x_value, %operand, %bounds : i32 -> i32
        {store_own("%y", "i32")}"""
        name = f"shfl_{kind}_{operand}_of_{width}"
        yield Case(name, body, {"x": values}, values[:, source], threads=64)

    terms = np.stack([lanes * 7 - 100, 2**31 - 1 - lanes]).astype(np.int32)
    for kind, outcome in {"add": terms.sum(1, np.int32), "min": terms.min(1)}.items():
        body = f"""
        {load_own("x", "i32")}
        %y = nvvm.redux.sync {kind} %x_value, %all : i32 -> i32
        {store_own("%y", "i32")}"""
        yield Case(f"redux_{kind}", body, {"x": terms}, np.repeat(outcome, 32), threads=64)

    votes = np.stack([lanes < 0, lanes >= 0, lanes % 3 == 1, lanes == 31])
    for kind, outcome in {
        "any": votes.any(1),
        "all": votes.all(1),
        "uni": votes.all(1) | ~votes.any(1),
        "ballot": votes @ (1 << lanes),
    }.items():
        vote = f"nvvm.vote.sync {kind} %all, %vote"
        widen = f"%bit = {vote} -> i1\n%y = arith.extui %bit : i1 to i32"
        body = f"""
        {load_own("x", "i32")}
        %vote = arith.trunci %x_value : i32 to i1
        {f"%y = {vote} -> i32" if kind == "ballot" else widen}
        {store_own("%y", "i32")}"""
        expected = np.repeat(outcome.astype(np.int32), 32)
        yield Case(f"vote_{kind}", body, {"x": votes.astype(np.int32)}, expected, threads=128)

    body = f"""
    nvvm.bar.warp.sync %all : i32
    %elected = nvvm.elect.sync -> i1
    %y = arith.extui %elected : i1 to i32
    {store_own("%y", "i32")}"""
    yield Case("elect", body, {}, np.tile(lanes == 0, 2).astype(np.int32), threads=64)


def conversion_cases():
    for name, mantissa_bits, bias, finite in [("f8E4M3FN", 3, 7, 127), ("f8E5M2", 2, 15, 124)]:
        magnitudes = np.arange(128) % finite
        exponents, fractions = np.divmod(magnitudes, 2**mantissa_bits)
        values = (fractions / 2**mantissa_bits + (exponents > 0)) * 2.0 ** (
            np.maximum(exponents, 1) - bias
        )
        body = f"""
        {load_own("x", "vector<4xi8>")}
        %narrow = arith.bitcast %x_value : vector<4xi8> to vector<4x{name}>
        %y = arith.extf %narrow : vector<4x{name}> to vector<4xf32>
        {store_own("%y", "vector<4xf32>")}"""
        bits = np.concatenate([magnitudes, magnitudes + 128]).astype(np.uint8).view(np.int32)
        expected = np.concatenate([values, -values]).astype(np.float32)
        yield Case(f"widen_{name}", body, {"x": bits}, expected, threads=64)

    # Multiples of 1/8 above 256 include ties of both types, which round to even.
    values = (rng.integers(2048, 8192, 256) / 8).astype(np.float32)
    for name, unit in [("f16", 2.0**-10), ("bf16", 2.0**-7)]:
        step = unit * 2 ** np.floor(np.log2(values))
        body = f"""
        {load_own("x", "vector<2xf32>")}
        %y = arith.truncf %x_value : vector<2xf32> to vector<2x{name}>
        {store_own("%y", f"vector<2x{name}>")}"""
        expected = encode(np.round(values / step) * step, name).view(np.int32)
        yield Case(f"narrow_{name}", body, {"x": values}, expected, threads=128)


def barrier_cases():
    # Warpgroup 0 hands five rounds of values to warpgroup 1 through one buffer. "Full" is an
    # mbarrier with an arrival of two from each thread, and "empty" is a named barrier.
    values = words(5, 128)
    body = f"""
    {constants(c2=2, c5=5, c128=128, c256=256)}
    %full = llvm.getelementptr %memory[128] : (!shared) -> !shared, i32
    scf.if %first {{
      nvvm.mbarrier.init %full, %c256 : !shared, i32
      nvvm.fence.mbarrier.init
    }}
    nvvm.barrier
    %own = arith.remui %thread, %c128 : i32
    %slot = llvm.getelementptr %memory[%own] : (!shared, i32) -> !shared, i32
    %produces = arith.cmpi ult, %thread, %c128 : i32
    scf.if %produces {{
      nvvm.setmaxregister decrease 40
      scf.for %round = %c0 to %c5 step %c1 : i32 {{
        %from = llvm.getelementptr %x[%round, %own]
            : (!global, i32, i32) -> !global, !llvm.array<128 x i32>
        %value = llvm.load %from : !global -> i32
        llvm.store %value, %slot : i32, !shared
        %state = nvvm.mbarrier.arrive %full, %c2 : !shared -> i64
        nvvm.barrier id = %c1 number_of_threads = %c256
      }}
    }} else {{
      nvvm.setmaxregister increase 208
      scf.for %round = %c0 to %c5 step %c1 : i32 {{
        %parity = arith.remui %round, %c2 : i32
        nvvm.mbarrier.try_wait.parity %full, %parity, %c256 : !shared, i32, i32
        %value = llvm.load %slot : !shared -> i32
        %to = llvm.getelementptr %out[%round, %own]
            : (!global, i32, i32) -> !global, !llvm.array<128 x i32>
        llvm.store %value, %to : i32, !global
        nvvm.barrier.arrive id = %c1 number_of_threads = %c256
      }}
    }}"""
    bounds = ", nvvm.maxntid = array<i32: 256>, nvvm.minctasm = 2 : i32"
    yield Case("handoff", body, {"x": values}, values, threads=256, attributes=bounds)


def matrix_move_cases():
    for count, transposed in itertools.product([1, 2, 4], [False, True]):
        memory = words(32, 4)
        rows = rng.permutation(32).astype(np.int32)
        matrices = memory.view(np.int16)[rows[: 8 * count]].reshape(count, 8, 8)
        if transposed:
            matrices = matrices.swapaxes(1, 2)
        fragments = matrices.copy().view(np.int32).reshape(count, 32).T.copy()

        form = f"""layout = #nvvm.mma_layout<{"col" if transposed else "row"}>,
            shape = #nvvm.ld_st_matrix_shape<m = 8, n = 8>,
            eltType = #nvvm.ld_st_matrix_elt_type<b16>"""
        registers = ", ".join(["i32"] * count)
        held = f"!llvm.struct<({registers})>" if count > 1 else "i32"
        start = f"""
        {copy_words("image", "memory", memory.size, 32)}
        {load_own("rows", "i32")}
        %row = llvm.getelementptr %memory[%rows_value] : (!shared, i32) -> !shared, i128"""
        suffix = f"x{count}{'_trans' * transposed}"

        body = f"""{start}
        %y = nvvm.ldmatrix %row {{num = {count} : i32, {form}}} : (!shared) -> {held}
        {store_own("%y", held)}"""
        yield Case(f"ldmatrix_{suffix}", body, {"image": memory, "rows": rows}, fragments)

        names = ", ".join(f"%r{i}" for i in range(count))
        body = f"""{start}
        {load_own("x", f"vector<{count}xi32>")}
        {names} = vector.to_elements %x_value : vector<{count}xi32>
        nvvm.stmatrix %row, {names} {{{form}}} : !shared, {registers}
        nvvm.barrier0
        {copy_words("memory", "out", memory.size, 32)}"""
        before = memory.copy()
        before[rows[: 8 * count]] = 0
        arrays = {"image": before, "rows": rows, "x": fragments}
        yield Case(f"stmatrix_{suffix}", body, arrays, memory)


def copy_cases():
    # The tensor's shape and type, the box, its corner, the swizzle, and the offset of the buffer.
    for number, (shape, dtype, box, corner, span, offset) in enumerate(
        [
            ((40, 24), np.float16, (8, 24), (3, 0), 0, 0),
            ((40, 64), np.float16, (16, 16), (5, 32), 32, 0),
            ((40, 64), np.float16, (16, 32), (5, 8), 64, 0),
            ((40, 128), np.float16, (24, 64), (1, 64), 128, 1024),
            ((40, 64), np.float32, (16, 32), (30, 48), 128, 0),
            # Swizzles follow the address, not the position in the box.
            ((40, 64), np.float16, (12, 64), (0, 0), 128, 384),
            ((40, 64), np.float16, (12, 32), (0, 0), 64, 128),
            ((40, 64), np.float16, (12, 16), (0, 0), 32, 128),
            # Outside the tensor: before it, after it, and altogether.
            ((9, 3, 40), np.float16, (8, 2, 64), (-3, 2, 0), 128, 0),
            ((9, 3, 40), np.float16, (8, 2, 32), (4, 0, -8), 64, 0),
            ((9, 3, 40), np.float16, (8, 2, 32), (9, 0, 0), 64, 0),
            ((2, 20, 6, 72), np.float16, (1, 8, 4, 64), (1, 15, 3, 64), 128, 0),
            ((2, 3, 5, 4, 16), np.float16, (2, 2, 3, 4, 16), (1, 0, 3, 1, 0), 32, 0),
        ]
    ):
        tensor = rng.standard_normal(shape).astype(dtype)
        image = rng.standard_normal(16384 // tensor.itemsize).astype(dtype)
        indices = np.indices(box).reshape(len(box), -1) + np.array(corner)[:, None]
        inside = ((indices >= 0) & (indices < np.array(shape)[:, None])).all(0)
        elements = tuple(indices[:, inside])
        slots = swizzled(offset + np.arange(inside.size) * tensor.itemsize, span) // tensor.itemsize

        coordinates = ", ".join(f"%at{dim}" for dim in reversed(range(len(box))))
        start = f"""
        {constants(**{f"at{dim}": at for dim, at in enumerate(corner)})}
        %buffer = llvm.getelementptr %memory[{offset}] : (!shared) -> !shared, i8
        %full = llvm.getelementptr %memory[16384] : (!shared) -> !shared, i8
        scf.if %first {{
          nvvm.mbarrier.init %full, %c1 : !shared, i32
        }}
        {copy_words("image", "memory", 4096, 32)}"""

        expect = "nvvm.mbarrier.arrive.expect_tx %full, %bytes : !shared, i32"
        if number % 2:
            expect = """nvvm.mbarrier.expect_tx %full, %bytes : !shared, i32
            %state = nvvm.mbarrier.arrive %full : !shared -> i64"""
        body = f"""{start}
        {constants(bytes=inside.size * tensor.itemsize)}
        scf.if %first {{
          nvvm.cp.async.bulk.tensor.prefetch %x, box[{coordinates}] : !llvm.ptr
          {expect}
          %target = llvm.addrspacecast %buffer : !shared to !llvm.ptr<7>
          nvvm.cp.async.bulk.tensor.shared.cluster.global %target, %x, %full, box[{coordinates}]
              : !llvm.ptr<7>, !llvm.ptr
        }}
        nvvm.mbarrier.try_wait.parity %full, %c0, %bytes : !shared, i32, i32
        {copy_words("memory", "out", 4096, 32)}"""
        loaded = image.copy()
        loaded[slots] = 0
        loaded[slots[inside]] = tensor[elements]
        arrays = {"image": image, "x": tensor}
        yield Case(f"load_{number}", body, arrays, loaded, maps={"x": (box, span)})

        if min(corner) < 0:
            continue
        body = f"""{start}
        scf.if %first {{
          nvvm.cp.async.bulk.tensor.global.shared.cta %out, %buffer, box[{coordinates}]
              : !llvm.ptr, !shared
          nvvm.cp.async.bulk.commit.group
          nvvm.cp.async.bulk.wait_group 0 {{read}}
        }}"""
        stored = tensor.copy()
        stored[elements] = image[slots[inside]]
        arrays = {"image": image, "out": tensor}
        yield Case(f"store_{number}", body, arrays, stored, maps={"out": (box, span)})


def encode(values, element):
    if element == "f16":
        return values.astype(np.float16).view(np.int16)
    return (values.astype(np.float32).view(np.int32) >> 16).astype(np.int16)


def layout(*modes):
    """The offsets of a CuTe mode, given as (size, stride) pairs, fastest first."""
    offsets = np.zeros(1, int)
    for size, stride in modes:
        offsets = (np.arange(size)[:, None] * stride + offsets).ravel()
    return offsets


def place(image, matrix, start, span, outer_major):
    """Puts an [M or N, 16] matrix in the ISA's canonical layout, and returns its descriptor."""
    row = max(span, 16)
    if not outer_major:
        leading, stride = 128, max(8 * row, 256)
        outer = layout((8, row), (32, stride))
        inner = layout((8, 2), (2, 16 if span else leading))
    elif span:
        leading, stride = 24 * row, 8 * row
        outer = layout((row // 2, 2), (16, leading))
        inner = layout((8, row), (2, stride))
    else:
        leading, stride = 128, 384
        outer = layout((8, 2), (32, stride))
        inner = layout((8, 16), (2, leading))
    image[swizzled(start + outer[: len(matrix), None] + inner, span) // 2] = matrix
    mode = {0: 0, 128: 1, 64: 2, 32: 3}[span]
    return start >> 4 | leading >> 4 << 16 | stride >> 4 << 32 | mode << 62


def to_fragments(matrix):
    """[64, columns] to [128 threads, columns / 2], as sums and `a` registers are held."""
    # Rows are (warp, half, lane / 4), and columns are (octet, lane % 4, pair).
    split = matrix.reshape(4, 2, 8, -1, 4, 2)
    return split.transpose(0, 2, 4, 3, 1, 5).reshape(128, -1).copy()


def product_cases():
    # The swizzle, whether `b` is N-major, N, and how far both matrices start into an atom.
    for number, (span, n_major, columns, skip) in enumerate(
        [
            *[(span, major, 128, 0) for span in (0, 32, 64, 128) for major in (False, True)],
            (128, False, 8, 96),
            (128, False, 176, 32),
            (64, False, 256, 32),
            (32, False, 40, 256),
            (128, True, 256, 2048),
            (128, True, 96, 0),
            (128, True, 32, 64),
            (64, True, 80, 512),
            (32, True, 48, 256),
        ]
    ):
        element = ("f16", "bf16")[number // 2 % 2]
        for in_registers in (False, True):
            a, b = rng.integers(-9, 10, (64, 16)), rng.integers(-9, 10, (columns, 16))
            addend = rng.integers(-99, 100, (64, columns))
            image = encode(rng.integers(-9, 10, SHARED_BYTES // 2), element)
            descriptors = {
                "a": place(image, encode(a, element), skip % max(span, 1), span, False),
                "b": place(image, encode(b, element), 8192 + skip, span, n_major),
            }

            sums = f"vector<{columns // 2}xf32>"
            own = f"!llvm.array<{columns // 2} x f32>"
            left = ("%a_held", "vector<4xi32>") if in_registers else ("%a_matrix", "i64")
            tail = f"{'{b_n_major}' * n_major} : {left[1]} -> {sums}"
            body = f"""
            {copy_words("image", "memory", SHARED_BYTES // 4, 128)}
            %address = llvm.ptrtoint %memory : !shared to i64
            %four = arith.constant 4 : i64
            %base = arith.shrui %address, %four : i64
            %a_layout = arith.constant {descriptors["a"]:#x} : i64
            %b_layout = arith.constant {descriptors["b"]:#x} : i64
            %a_matrix = arith.addi %a_layout, %base : i64
            %b_matrix = arith.addi %b_layout, %base : i64
            {load_own("a", "vector<4xi32>")}
            %c_own = llvm.getelementptr %c[%thread] : (!global, i32) -> !global, {own}
            %c_value = llvm.load %c_own {{alignment = 16 : i64}} : !global -> {sums}
            %a_held = nvx.pin %a_value : vector<4xi32>
            %c_held = nvx.pin %c_value : {sums}
            nvvm.wgmma.fence.aligned
            %once = nvx.wgmma {element} {left[0]}, %b_matrix{", %c_held" * (number % 2)} {tail}
            nvvm.wgmma.commit.group.sync.aligned
            %twice = nvx.wgmma {element} {left[0]}, %b_matrix, %once {tail}
            nvvm.wgmma.commit.group.sync.aligned
            nvvm.wgmma.wait.group.sync.aligned 0
            %y = nvx.pin %twice : {sums}
            %a_free = nvx.pin %a_held : vector<4xi32>
            %out_own = llvm.getelementptr %out[%thread] : (!global, i32) -> !global, {own}
            llvm.store %y, %out_own {{alignment = 16 : i64}} : {sums}, !global"""
            arrays = {
                "image": image.view(np.int32),
                "a": to_fragments(encode(a, element)).view(np.int32),
                "c": to_fragments(addend.astype(np.float32)),
            }
            expected = to_fragments((2 * a @ b.T + addend * (number % 2)).astype(np.float32))
            name = f"wgmma_{number}_{'registers' if in_registers else 'shared'}"
            yield Case(name, body, arrays, expected, threads=128)


def thread_copy_cases():
    # Lane `l` copies `l % 17` bytes of its chunk, or of an address that is nowhere if that is 0.
    chunks = words(64, 4)
    counts = (np.arange(64) % 17).astype(np.int32)
    expected = np.where(np.arange(16) < counts[:, None], chunks.view(np.int8), 0).view(np.int32)
    wait = """scf.while : () -> () {
          %done = nvvm.mbarrier.test.wait %full, %c0 : !shared, i32 -> i1
          %true = arith.constant true
          %again = arith.xori %done, %true : i1
          scf.condition(%again)
        } do {
          scf.yield
        }"""
    track = "nvvm.cp.async.mbarrier.arrive %full"
    arrive = "%state = nvvm.mbarrier.arrive %full : !shared -> i64"
    for name, finish in {
        "group": "nvvm.cp.async.commit.group\nnvvm.cp.async.wait.group 0\nnvvm.barrier0",
        "arriving": f"{track} {{noinc = true}} : !shared\n{wait}",
        "tracked": f"{track} : !shared\n{arrive}\n{wait}",
    }.items():
        body = f"""
        {constants(c63=63, c64=64, far=2**30)}
        %full = llvm.getelementptr %memory[1024] : (!shared) -> !shared, i8
        scf.if %first {{
          nvvm.mbarrier.init %full, %c64 : !shared, i32
        }}
        {copy_words("image", "memory", 256, 64)}
        {load_own("counts", "i32")}
        %reads = arith.cmpi ne, %counts_value, %c0 : i32
        %number = arith.select %reads, %thread, %far : i32
        %source = llvm.getelementptr %x[%number] : (!global, i32) -> !global, i128
        %opposite = arith.subi %c63, %thread : i32
        %target = llvm.getelementptr %memory[%opposite] : (!shared, i32) -> !shared, i128
        nvvm.cp.async.shared.global %target, %source, 16, cache = cg, %counts_value
            : !shared, !global, i32
        {finish}
        {copy_words("memory", "out", 256, 64)}"""
        arrays = {"image": words(64, 4), "x": chunks, "counts": counts}
        yield Case(f"cp_async_{name}", body, arrays, expected[::-1], threads=64)


def warp_product_cases():
    lanes = np.arange(32)[:, None]
    row, pair = lanes // 4, lanes % 4
    for element, depth in [("f16", 16), ("bf16", 16), ("tf32", 8)]:
        a, b = rng.integers(-9, 10, (16, depth)), rng.integers(-9, 10, (depth, 8))
        addend = rng.integers(-99, 100, (16, 8))
        i = np.arange(depth // 2)
        if element == "tf32":
            held = a[row + i % 2 * 8, pair + i // 2 * 4], b[pair + i[:2] * 4, row]
            # The tensor cores cut the 13 lowest bits off, and do not round.
            a_bits, b_bits = (
                x.astype(np.float32).view(np.int32) | words(*x.shape) & 0x1FFF for x in held
            )
        else:
            term = 2 * pair + i % 2
            held = a[row + i // 2 % 2 * 8, term + i // 4 * 8], b[(term + i // 2 * 8)[:, :4], row]
            a_bits, b_bits = (encode(x.copy(), element).view(np.int32) for x in held)
        sums = row + i[:4] // 2 * 8, 2 * pair + i[:4] % 2

        register = "vector<2xf16>" if element == "f16" else "i32"
        loads = ""
        for name, count, type in [("a", 4, register), ("b", 2, register), ("s", 4, "f32")]:
            own = f"!llvm.array<{count} x {type}>"
            loads += load_own(name, own)
            for n in range(count):
                loads += f"\n%{name}{n} = llvm.extractvalue %{name}_value[{n}] : {own}"
        result = "!llvm.struct<(f32, f32, f32, f32)>"
        body = f"""{loads}
        %y = nvvm.mma.sync A[%a0, %a1, %a2, %a3] B[%b0, %b1] C[%s0, %s1, %s2, %s3] {{
            layoutA = #nvvm.mma_layout<row>, layoutB = #nvvm.mma_layout<col>,
            multiplicandAPtxType = #nvvm.mma_type<{element}>,
            multiplicandBPtxType = #nvvm.mma_type<{element}>,
            shape = #nvvm.shape<m = 16, n = 8, k = {depth}>
        }} : ({register}, {register}, f32) -> {result}
        {store_own("%y", result)}"""
        arrays = {"a": a_bits, "b": b_bits, "s": addend[sums].astype(np.float32)}
        yield Case(f"mma_{element}", body, arrays, (a @ b + addend)[sums].astype(np.float32))


def write_module(cases):
    kernels, arguments, launches = [], [], []
    for case in cases:
        parameters, plan = [], []
        for index, name in enumerate(case.arrays):
            if name in case.maps:
                box, span = case.maps[name]
                parameters.append(f"%{name}: {TENSOR_MAP}")
                plan.append(f"<tensor_map of {index} box {list(box)} swizzle {span}>")
            else:
                parameters.append(f"%{name}: !global")
                plan.append(f"<pointer of {index}>")
        kernels.append(f"""
        llvm.func @{case.name}({", ".join(parameters)})
            attributes {{nvvm.kernel{case.attributes}}} {{
          {PROLOGUE}
          {case.body}
          llvm.return
        }}""")
        names = [f"%{case.name}_{name}" for name in case.arrays]
        types = [memref(array) for array in case.arrays.values()]
        arguments += [f"{name}: {type}" for name, type in zip(names, types, strict=True)]
        launches.append(f"""
        wg.launch @kernels::@{case.name}({", ".join(names)} : {", ".join(types)}) {{plan =
            #wg.plan<threads {case.threads} shared_bytes {SHARED_BYTES} : {", ".join(plan)}>}}""")
    return f"""
    !global = !llvm.ptr<1>
    !shared = !llvm.ptr<3>
    gpu.module @kernels {{
      llvm.mlir.global external @memory() {{addr_space = 3 : i32, alignment = 1024 : i64}}
          : !llvm.array<0 x i8>
      {"".join(kernels)}
    }}
    func.func @main({", ".join(arguments)}) {{
      {"".join(launches)}
      return
    }}"""


FAMILIES = {
    "warps": warp_cases,
    "conversions": conversion_cases,
    "barriers": barrier_cases,
    "matrix-moves": matrix_move_cases,
    "copies": copy_cases,
    "products": product_cases,
    "thread-copies": thread_copy_cases,
    "warp-products": warp_product_cases,
}


def check(family, options):
    """Runs the cases of a family in one process, and returns whether all agree."""
    cases = list(FAMILIES[family]())
    with tempfile.TemporaryDirectory() as scratch:
        command = ["swa-run", "-", *options]
        numbers = itertools.count()
        for case in cases:
            case.arrays.setdefault("out", np.zeros_like(case.expected))
            for name, array in case.arrays.items():
                path = Path(scratch, f"{case.name}_{name}.npy")
                np.save(path, np.ascontiguousarray(array))
                binding = f"arg{next(numbers)}={path}"
                command.append(f"--input={binding}")
                if name == "out":
                    command.append(f"--output={binding}")
        if subprocess.run(command, input=write_module(cases), text=True, check=False).returncode:
            print(f"{family}: does not run")
            return False

        failures = 0
        for case in cases:
            wrong = np.argwhere(np.load(Path(scratch, f"{case.name}_out.npy")) != case.expected)
            if len(wrong):
                failures += 1
                print(f"{case.name}: {len(wrong)} elements differ, first {wrong[:4].tolist()}")
    print(f"{family}: {len(cases) - failures} of {len(cases)} cases agree")
    return failures == 0


if __name__ == "__main__":
    outcomes = [check(family, sys.argv[1:]) for family in FAMILIES]
    sys.exit(not all(outcomes))
