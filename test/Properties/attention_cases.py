"""Draws calls of `swa.attention` and its gradients.

In every list of choices the simplest comes first.
"""

from dataclasses import dataclass

BYTES = {"f32": 4, "bf16": 2, "f16": 2, "f8E4M3FN": 1, "f8E5M2": 1}
INT32_MAX = 2**31 - 1
MAX_POSITION = 2**28
# Around the edges of tiles of 16, 64 and 128.
SPANS = [64, 1, 2, 7, 15, 16, 17, 33, 63, 65, 100, 127, 128, 129, 192, 256, 300]
SWEEP_DIMS = {"paired": [256, 64, 136, 192], "sliding": [64, 32, 40], "ordered": [128, 32, 64, 120]}


@dataclass
class Case:
    source: str
    options: list  # Of swa-run.
    outputs: list  # The names of the arrays that are written.


class Function:
    """Collects the arguments of the function and the options that give them values."""

    def __init__(self):
        self.types = {}
        self.options = []

    def add(self, name, type, values=None):
        self.types[name] = type
        if values is not None:
            self.options.append(f"--set={name}={','.join(map(str, values))}")

    def clause(self, keyword, *names):
        names = names or [keyword]
        operands = ", ".join(f"%{name}" for name in names)
        return f"{keyword}({operands} : {', '.join(self.types[name] for name in names)})"


def draw_mask(draw, kv_heads, most_sink_tokens, is_narrow):
    """The mask, and the most sink tokens that it gives a head. A narrow one lets a team slide."""
    drawn = {"sink_tokens": [0]}

    def per_head(name, choices):
        count = kv_heads if draw.flag(f"{name} per head", 0.2) else 1
        entries = [str(draw.pick(f"{name} {head}", choices)) for head in range(count)]
        drawn[name] = entries
        return f"{name} = " + (entries[0] if count == 1 else f"[{', '.join(entries)}]")

    causal = not draw.flag("not causal", 0.3)
    fields = ["causal"] if causal else []
    windows = lookaheads = [*SPANS, "none", INT32_MAX]
    if is_narrow:
        windows = [span for span in SPANS if span <= (129 if causal else 65)]
        lookaheads = [span for span in SPANS if span <= 64]
    if is_narrow or draw.flag("window", 0.75):
        fields.append(per_head("window", windows))
    if not causal and (is_narrow or draw.flag("lookahead", 0.7)):
        fields.append(per_head("lookahead", [0, *lookaheads]))
    if draw.flag("chunk", 0.15):
        fields.append(f"chunk = {draw.pick('chunk size', [*SPANS, INT32_MAX])}")
    if not is_narrow and draw.flag("sink tokens", 0.5):
        counts = [4, 0, 1, 4, 8, 15, 16, 17, 70, 130, most_sink_tokens]
        fields.append(per_head("sink_tokens", counts))
    return f"#swa.mask<{', '.join(fields)}>", max(map(int, drawn["sink_tokens"]))


def draw_schedule(draw, on_cpu, is_ampere, group, sweep):
    """`sweep` is the prefix that `--schedule` takes."""
    switch = ["false", "true"]
    choices = {
        "stagger": switch,
        "heads": [heads for heads in range(1, group + 1) if group % heads == 0],
        "key_tile": [64, 16, 32, 48, 80, 96, 128, 176],
        "edge_tile": [64, 16, 32, 48, 80, 96, 128, 144, 208],
        "value_tile": [64, 16, 32, 48, 128],
        "team": [1, 2, 3, 4],
    }
    if on_cpu:
        choices["query_tile"] = [64, 16, 24, 32, 128]
    else:
        choices |= {"stages": [2, 1, 3, 4, 5], "query_stages": [1, 2, 3]}
        choices |= dict.fromkeys(
            ["overlap", "take_turns", "query_in_registers", "in_place"], switch
        )
    if sweep:
        del choices["value_tile"]
    if sweep == "dk:":
        choices |= {"query_tile": [64, 32, 48, 96], "value_tile": [512, 16]}
        choices.pop("query_in_registers", None)
        choices["key_tile"] = [64, 16, 48] if on_cpu else [64]
    if is_ampere:
        choices |= {"producers": switch, "blocks": [1, 2], "query_stages": [1, 0, 2]}
        choices["key_tile" if sweep == "dk:" else "query_tile"] = [64, 128]
    if not draw.flag("schedule", 0.6):
        return []
    return [
        f"{name}={draw.pick(f'{name} value', values)}"
        for name, values in choices.items()
        if draw.flag(f"pin {name}", 0.45)
    ]


def draw_array(draw, on_cpu, name, element, sizes, dynamic):
    """A memref type. `dynamic` lists the dimensions that may be left to run time."""
    kind = draw.pick(f"{name} strides", ["contiguous", "dynamic", "dynamic", "padded"])
    is_static = draw.flag("static sizes", 0.25)
    shape = ["?" if dim in dynamic and not is_static else size for dim, size in enumerate(sizes)]
    prefix = f"memref<{'x'.join(map(str, shape))}x{element}"
    if kind == "contiguous":
        return f"{prefix}>"
    if kind == "dynamic":
        return f"{prefix}, strided<[{'?, ' * (len(sizes) - 1)}1]>>"

    # A GPU needs rows that are contiguous and 16 bytes aligned. Nothing else does.
    is_free = on_cpu or name.endswith("lse")
    unit = 1 if is_free else 16 // BYTES[element]
    span = draw.pick(f"{name} inner stride", [1, 2]) if is_free else 1
    strides = []
    for dim, size in reversed(list(enumerate(sizes))):
        strides.insert(0, span)
        span = span * max(size, 1) + unit * draw.pick(f"{name} padding {dim}", [0, 1, 3])
    return f"{prefix}, strided<{strides}>>"


def draw_lengths(draw, name, count):
    longest = 700 // count if name == "q" or not draw.flag("many keys", 0.1) else 1500
    return [
        draw.pick(f"{name} {index}", [*SPANS, 0])
        if draw.flag(f"{name} {index} on an edge", 0.4)
        else draw.integer(f"{name} {index} anywhere", 1, longest)
        for index in range(count)
    ]


def draw_positions(draw, function, name, ranges):
    """Adds an operand with one number for all sequences, or one for each, mostly in its range."""
    element = draw.pick(f"{name} type", ["index", "i32", "i64"])
    # A number past the largest position is refused, and an entry of an array is clamped.
    farthest = MAX_POSITION if element == "index" else INT32_MAX
    values = [
        draw.pick(f"{name} {index} extreme", [-1, 1000, 10**6, farthest, -farthest])
        if draw.flag(f"{name} {index} out of range", 0.1)
        else draw.integer(f"{name} {index}", *bounds)
        for index, bounds in enumerate(ranges)
    ]
    if element == "index":
        function.add(name, "index", values[:1])
    else:
        function.add(name, f"memref<?x{element}>", values)
    return function.clause(name)


def draw_attention(draw, chip, gradients=False):
    on_cpu = chip == "cpu"
    element = draw.pick("type", ["bf16", "f16", "f32"], None if on_cpu else [5, 5, 1])
    is_ampere = not on_cpu and (chip != "sm_90a" or element == "f32")
    stored = element
    if element != "f32" and not gradients and draw.flag("fp8", 0.1):
        stored = draw.pick("fp8 type", ["f8E4M3FN", "f8E5M2"])
    dims = [64, 16, 32, 48, 64, 80, 96, 128, 128, 192, 256]
    if on_cpu or stored == element:
        dims += [8, 24, 40, 72, 88, 120, 136, 200]
    if draw.flag("any head size", 0.15):
        step = 8 if on_cpu or stored == element else 16
        dims = list(range(step, (256 if gradients else 512) + 1, step))
    # Each way to sum gradients but the first has demands, which the draws below respect.
    sweeps = draw.pick("sweeps", [None, None, *SWEEP_DIMS]) if gradients and not on_cpu else None
    if is_ampere:
        sweeps = None
    slides = sweeps == "sliding"
    dims = SWEEP_DIMS.get(sweeps, dims)
    dim = draw.pick("dim", dims)
    v_dim = dim
    if not sweeps and draw.flag("own v_dim", 0.2):
        v_dim = draw.pick("v_dim", dims if gradients else [*dims, 320])
    kv_heads = draw.pick("kv_heads", [1, 1, 2, 3])
    group = draw.pick("group", [1, 1, 2, 3, 4, 6, 8] + [16] * (kv_heads == 1))
    q_heads = kv_heads * group
    batch = draw.pick("batch", [1, 2, 3])
    is_packed = sweeps in (None, "paired") and draw.flag("packed", 0.2)
    heads_first = draw.flag("bhsd", 0.3)

    # Many heads get fewer queries, so that cases cost about the same.
    q_lens = [min(length, 3000 // q_heads // batch) for length in draw_lengths(draw, "q", batch)]
    kv_lens = draw_lengths(draw, "kv", batch) if draw.flag("own kv_len", 0.6) else q_lens
    if is_packed:
        lead = draw.pick("tokens before the first sequence", [0, 0, 3, 200])
        spare = draw.pick("tokens after the last sequence", [0, 0, 5, 70])
        q_len, kv_len = lead + sum(q_lens) + spare, lead + sum(kv_lens) + spare
    else:
        q_len, kv_len = q_lens[0], kv_lens[0]
        q_lens, kv_lens = [q_len] * batch, [kv_len] * batch
    sizes = f"batch={batch},q_len={q_len},kv_len={kv_len}"

    function = Function()

    def add_rows(name, element, length, heads, width):
        if is_packed and "anchor" not in name:
            shape, dynamic = [length, heads, width], [0]
        elif heads_first:
            shape, dynamic = [batch, heads, length, width], [0, 2]
        else:
            shape, dynamic = [batch, length, heads, width], [0, 1]
        function.add(name, draw_array(draw, on_cpu, name, element, shape, dynamic))

    add_rows("q", element, q_len, q_heads, dim)
    add_rows("k", stored, kv_len, kv_heads, dim)
    add_rows("v", stored, kv_len, kv_heads, v_dim)
    clauses = ["layout bhsd"] * heads_first + [function.clause("ins", "q", "k", "v")]

    for name, ranges in {
        "q_start": [(-20, length + 20) for length in kv_lens],
        "kv_len": [(0, length) for length in kv_lens],
        "kv_first": [(0, length // 2) for length in kv_lens],
    }.items():
        if not (slides and name == "q_start") and draw.flag(f"has {name}", 0.2):
            clauses.append(draw_positions(draw, function, name, ranges))
    if is_packed:
        type = f"memref<?x{draw.pick('cu_seqlens type', ['i32', 'i64'])}>"
        for name, lengths in {"cu_seqlens_q": q_lens, "cu_seqlens_k": kv_lens}.items():
            function.add(name, type, [lead + sum(lengths[:end]) for end in range(batch + 1)])
        clauses.append(function.clause("cu_seqlens", "cu_seqlens_q", "cu_seqlens_k"))
    if draw.flag("sink logits", 0.25):
        logits = [draw.pick(f"logit {head}", [0, -3, 2.5, 9, "-inf"]) for head in range(q_heads)]
        type = f"memref<{q_heads}x{draw.pick('logit type', ['f32', 'f16', 'bf16'])}>"
        function.add("sink_logits", type, logits)
        clauses.append(function.clause("sink_logits"))
    if not slides and draw.flag("anchors", 0.15):
        anchors = draw.pick("anchor count", [16, 0, 1, 37, 128, 150])
        sizes += f",anchors={anchors}"
        add_rows("k_anchor", element, anchors, kv_heads, dim)
        add_rows("v_anchor", element, anchors, kv_heads, v_dim)
        clauses.append(function.clause("anchors", "k_anchor", "v_anchor"))
    for name in ("k_scale", "v_scale"):
        if draw.flag(f"has {name}", 0.1 if stored == element else 0.7):
            count = draw.pick(f"{name} count", [0, 1, kv_heads])
            factors = [
                draw.pick(f"{name} {index}", [0.5, 0.3, 1.75, -1]) for index in range(count or 1)
            ]
            function.add(name, f"memref<{count}xf32>" if count else "f32", factors)
            clauses.append(function.clause(name))

    def add_lse(name):
        shape, dynamic = ([q_heads, q_len], [1]) if is_packed else ([batch, q_heads, q_len], [0, 2])
        function.add(name, draw_array(draw, on_cpu, name, "f32", shape, dynamic))

    # Scratch has a row for each sink token.
    mask, sink_tokens = draw_mask(draw, kv_heads, 400 if gradients else INT32_MAX, slides)
    backward = list(clauses)
    add_rows("out", element, q_len, q_heads, v_dim)
    clauses.append(function.clause("outs", "out"))
    outputs = ["out"]
    if gradients or draw.flag("lse", 0.5):
        add_lse("lse")
        clauses.append(function.clause("lse"))
        outputs.append("lse")
    if draw.flag("partials", 0.2):
        segments = draw.pick("segments", [2, 1, 3, 16])
        rows = "?" if is_packed else "?x?"
        function.add("partials", f"memref<{rows}x{segments}x{q_heads}x{8 + v_dim}xf32>")
        clauses.append(function.clause("partials"))
    counter = []
    if draw.flag("counter", 0.3):
        function.add("counter", "memref<1xi32>")
        counter = [function.clause("counter")]
    clauses += counter

    if gradients:
        add_rows("d_out", element, q_len, q_heads, v_dim)
        backward += [function.clause("forward", "out", "lse"), function.clause("d_out")]
        if draw.flag("d_lse", 0.3):
            add_lse("d_lse")
            backward.append(function.clause("d_lse"))
        add_rows("dq", element, q_len, q_heads, dim)
        add_rows("dk", element, kv_len, kv_heads, dim)
        add_rows("dv", element, kv_len, kv_heads, v_dim)
        add_rows("row_stats", "bf16", q_len, q_heads, 16)
        results = {"outs": ["dq", "dk", "dv"]}
        has_anchors = "k_anchor" in function.types
        if sink_tokens or has_anchors:
            shape = f"{'?' if has_anchors else sink_tokens}x{2 * kv_heads}x{max(dim, v_dim)}"
            function.add("key_sums", f"memref<?x?x{shape}xf32>")
            sizes += f",chunks={draw.pick('chunks', [1, 2, 3, 9])}"
        if "sink_logits" in function.types:
            function.add("d_sink_logits", function.types["sink_logits"])
            function.add("logit_sums", f"memref<{q_heads}x128xf32>")
            results["d_sink_logits"] = ["d_sink_logits"]
        if has_anchors:
            add_rows("dk_anchor", element, anchors, kv_heads, dim)
            add_rows("dv_anchor", element, anchors, kv_heads, v_dim)
            results["d_anchors"] = ["dk_anchor", "dv_anchor"]
        for keyword, names in results.items():
            backward.append(function.clause(keyword, *names))
            outputs += names
        scratch = ("row_stats", "key_sums", "logit_sums")
        backward += [function.clause(name) for name in scratch if name in function.types]
        if sweeps == "ordered":
            add_rows("dq_sums", "f32", q_len, q_heads, dim)
            function.add("turns", f"memref<?x{q_heads}x?xi32>")
            backward.append(function.clause("dq_sums", "dq_sums", "turns"))
        if draw.flag("band_sums", 0.3):
            shape = f"{'?x' * (2 if is_packed else 3)}{2 * kv_heads}x{max(dim, v_dim)}"
            function.add("band_sums", f"memref<{shape}xf32>")
            sizes += f",parts={draw.pick('parts', [2, 1, 3, 16])}"
            backward.append(function.clause("band_sums"))
        backward += counter
        if draw.flag("samples", 0.7):
            function.add("samples", f"memref<{q_heads}x128xf32>")
            backward.append(function.clause("samples"))

    attributes = []
    scale = dim**-0.5
    if draw.flag("has scale", 0.2):
        scale = draw.pick("scale", [0.25, 0.0, -0.125, 1.0, 0.001, 1e-36])
        attributes.append(f"scale = {scale:e}")
    if draw.flag("has softcap", 0.2):
        attributes.append(f"softcap = {draw.pick('softcap', [30.0, 0.5, 5.0, 1000.0])}")
    if draw.flag("has expected_queries", 0.2):
        attributes.append(f"expected_queries = {draw.pick('expected_queries', [1, 500, 10**6])}")
    clauses.append(f"{{{', '.join(attributes)}}}")

    options = [f"--sizes={sizes}", *function.options]
    options.append(f"--order={draw.pick('order', ['bshd', 'bhsd'])}")
    gains = [1, 1, 1, 1, 0.1, 3, 10]
    if element == "f32" or "sink_logits" in function.types:
        # The bound on a row does not hold for scores in the hundreds here. In f32 their own
        # rounding dominates, and under a sink logit a whole row can be subnormal.
        gains = [gain for gain in gains if gain**2 * abs(scale) * dim**0.5 <= 10]
    options.append(f"--gain={draw.pick('gain', gains)}")
    sweep = draw.pick("pinned sweep", ["dq:"] if sweeps else ["dq:", "dk:"]) if gradients else ""
    if schedule := draw_schedule(draw, on_cpu, is_ampere, group, sweep):
        options.append(f"--schedule={sweep}{','.join(schedule)}")

    arguments = ",".join(f"\n    %{name}: {type}" for name, type in function.types.items())
    ops = {"attention": clauses}
    if gradients:
        attributes += [f"sweeps = #swa.sweeps<{sweeps}>"] if sweeps else []
        ops["attention_backward"] = [*backward, f"{{{', '.join(attributes)}}}"]
    body = "".join("\n      ".join([f"\n  swa.{name} {mask}", *op]) for name, op in ops.items())
    return Case(f"func.func @drawn({arguments}) {{{body}\n  return\n}}\n", options, outputs)
