"""Models in which lengths depend on the data, for the tests and as the fuzzer's seeds."""

import random
import re

import numpy as np
import onnx
from onnx import numpy_helper

LISTS = {f"c{n}": [n] for n in range(9)} | {f"m{n}": [-n] for n in range(1, 5)} | {"far": [2**63 - 1]}
SCALARS = {f"s{n}": np.int64(n) for n in range(4)} | {"half": np.float32(0.5)}
# a is [n, 4] and b is [m, 4]. The lists n and m hold their lengths.
SELECTED = """
    keep = Greater(scores, threshold)  rows = NonZero(keep)  places = Squeeze(rows, c0)  a = Gather(x, places)
    negated = Neg(others)  also = Greater(negated, threshold)  b = Compress <axis = 0> (x, also)
    n = Shape <end = 1> (a)  m = Shape <end = 1> (b)
"""


def model_of(body):
    ports = "(float[9, 4] x, float[9] scores, float[9] others, float threshold) => (float y)"
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": 18]> g {ports} {{ {SELECTED} {body} }}'
    )
    words = set(re.findall(r"\w+", SELECTED + body))
    for name, value in (LISTS | SCALARS | {"filters": [4, 1, 3, 3]}).items():
        if name in words:
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    model.graph.output[0].ClearField("type")
    return model


EVEN_WHEN_EMPTY = {
    "elementwise": "t = Sigmoid(a) u = Mul(t, a) first = Gather(x, s0) y = Sub(u, first)",
    "outer product": "t = Unsqueeze(a, c1) y = Add(t, b)",
    "transpose and flatten": "t = Transpose(a) y = Reshape(t, m1)",
    "flatten two lengths": "t = Unsqueeze(a, c1) u = Add(t, b) y = Flatten <axis = 2> (u)",
    "reshape by its own shape": "to = Concat <axis = 0> (c2, n, c2) y = Reshape <allowzero = 1> (a, to)",
    "concat": "y = Concat <axis = 0> (a, x, b, a)",
    "concat after one length": "y = Concat <axis = 0> (a, x)",
    "concat beside": "t = Neg(a) y = Concat <axis = 1> (a, t)",
    "concat after an empty part": """t = Transpose(a) none = Slice(t, c0, c0, c0) u = Transpose(b)
        y = Concat <axis = 0> (none, u)""",
    "concat of a sequence": """s = SequenceConstruct(a, x) t = SequenceInsert(s, b, s0)
        y = ConcatFromSequence <axis = 0> (t)""",
    "stack of a sequence": """t = Neg(a) s = SequenceConstruct(a, t)
        y = ConcatFromSequence <axis = 1, new_axis = 1> (s)""",
    "member of a sequence": "t = Slice(x, c0, n, c0) s = SequenceConstruct(x, t, b) y = SequenceAt(s, s1)",
    "quantised concat": """p = QuantizeLinear(a, half) q = QuantizeLinear(b, half)
        t = DequantizeLinear(p, half) u = DequantizeLinear(q, half) v = Concat <axis = 0> (t, u)
        w = QuantizeLinear(v, half) y = DequantizeLinear(w, half)""",
    "quantised slice": """p = QuantizeLinear(a, half) t = DequantizeLinear(p, half) u = Slice(t, m2, far, c0)
        q = QuantizeLinear(u, half) y = DequantizeLinear(q, half)""",
    "slice from the front": "y = Slice(a, c1, c5, c0, c2)",
    "slice from the end": "y = Slice(a, m3, far, c0)",
    "slice backwards": "y = Slice(a, m2, m4, c0, m1)",
    "slice by a length": "y = Slice(x, m, n, c0)",
    "expand": "to = Concat <axis = 0> (m, n, c4) y = Expand(a, to)",
    "tile": "times = Concat <axis = 0> (m, c2) y = Tile(a, times)",
    "fill": "to = Concat <axis = 0> (n, m) y = ConstantOfShape <value = int32[1] {7}> (to)",
    "range": "end = Squeeze(n) y = Range(s1, end, s2)",
    "range of floats": "count = Squeeze(n) end = Cast <to = 1> (count) y = Range(half, end, half)",
    "size": "y = Size(a)",
    "pad to a fixed size": """after = Sub(c8, n) pads = Concat <axis = 0> (c1, c0, after, c0)
        y = Pad(a, pads, half)""",
    "pad by a rectified float": """lack = Sub(c8, n) real = Cast <to = 1> (lack) some = Relu(real)
        after = Cast <to = 7> (some) pads = Concat <axis = 0> (c0, after) y = Pad(places, pads)""",
    "list of ones": "ones = ConstantOfShape <value = int64[1] {1}> (n) y = NonZero(ones)",
    "sum": "y = ReduceSum(a, c0)",
    "product": "y = ReduceProd(a)",
    "largest": "y = ReduceMax <keepdims = 0> (a, c0)",
    "running sum": "y = CumSum <reverse = 1> (a, s0)",
    "softmax": "y = Softmax <axis = 0> (a)",
    "top of a length": "k = Min(n, c3) y, i = TopK <axis = 0, largest = 0> (a, k)",
    "places of the top": "k = Min(n, m) v, y = TopK <axis = 0> (a, k)",
    "select again": "t = Less(a, half) where = NonZero(t) pairs = Transpose(where) y = GatherND(a, pairs)",
    "matrix product": "t = Transpose(b) y = MatMul(a, t)",
    "scatter rows": "t = Transpose(rows) u = Neg(a) y = ScatterND(x, t, u)",
    "scatter broadcast rows": """t = Transpose(rows) to = Shape(a) i = Expand(t, to)
        u = Neg(a) y = ScatterElements(x, i, u)""",
    "scatter elements": "v, i = TopK(a, c2) u = Neg(v) y = ScatterElements <axis = 1> (a, i, u)",
    "one hot": "pair = Concat <axis = 0> (c2, c5) y = OneHot <axis = 0> (places, c8, pair)",
    "branch": """none = Equal(n, c0)
        y = If (none) <then_branch = t () => (float[?, ?] r) { r = Identity(x) },
                       else_branch = e () => (float[?, ?] r) { r = Neg(a) }>""",
    "loop of a fixed count": """
        y = Loop (s3, , a) <body = b (int64 i, bool go, float[?, ?] s) => (bool on, t) {
        on = Identity(go)  t = Concat <axis = 0> (s, b) }>""",
    "loop over the rows": """count = Squeeze(n)  start = Gather(x, s0)
        sum, y = Loop (count, , start) <body = b (int64 i, bool go, float[4] s) => (bool on, t, float[4] u) {
            on = Identity(go)  row = Gather(a, i)  t = Add(s, row)  u = Neg(t) }>""",
    "loop that appends": """count = Squeeze(n)  start = Slice(x, c0, c0, c0)
        y = Loop (count, , start) <body = b (int64 i, bool go, float[?, 4] s) => (bool on, t) {
            on = Identity(go)  at = Unsqueeze(i, c0)  row = Gather(a, at)
            t = Concat <axis = 0> (row, s) }>""",
    "loop with a counter of its own": """count = Squeeze(m)  first = Less(s0, count)
        z, y = Loop (, first, s0, x) <body = b (int64 i, bool go, int64 k, float[9, 4] s) => (bool on, l, t) {
            row = Gather(b, k)  t = Mul(s, row)  l = Add(k, s1)  on = Less(l, count) }>""",
    "loop that lists a selection for each class": """none = SequenceEmpty()
        all = Loop (s3, , none) <body = b (int64 i, bool go, seq(float[?, 4]) s) => (on, seq(float[?, 4]) t) {
            on = Identity(go)  class = Gather <axis = 1> (x, i)  passes = Less(threshold, class)
            part = Compress <axis = 0> (x, passes)  t = SequenceInsert(s, part) }>
        y = ConcatFromSequence <axis = 0> (all)""",
    "loop whose sequence is not wanted": """count = Squeeze(n)  none = SequenceEmpty()
        all, y = Loop (count, , none, x) <body = b (int64 i, bool go, seq(float[9, 4]) l, float[9, 4] s)
            => (bool on, seq(float[9, 4]) k, t) {
            on = Identity(go)  k = SequenceInsert(l, s)  t = Mul(s, half) }>""",
    "loops and branches within a loop": """count = Squeeze(n)
        y = Loop (s2, , x) <body = b (int64 i, bool go, float[9, 4] s) => (bool on, t) {
            on = Identity(go)  is_first = Equal(i, s0)
            t = If (is_first) <then_branch = f () => (r) { r = Neg(s) }, else_branch = e () => (r) {
                r = Loop (count, , s) <body = c (int64 j, bool more, float[9, 4] p) => (bool again, q) {
                    again = Identity(more)  row = Gather(a, j)  q = Sub(row, p) }> }> }>""",
}
NOT_WHEN_EMPTY = {
    "gather from the end": "y = Gather(a, m1)",
    "mean": "y = ReduceMean(a, c0)",
    "last largest": "y = ArgMax <select_last_index = 1> (a)",
    "sum over a length": "y = Gemm <transA = 1> (a, a)",
    "einsum": 't = Transpose(b) y = Einsum <equation = "ij,ik,kl->jl"> (a, a, t)',
    "resize masks to a size": """to = Concat <axis = 0> (c1, n, c2, c2) t = Reshape(a, to)
        sizes = Concat <axis = 0> (c1, n, c3, c5) y = Resize <mode = "linear"> (t, , , sizes)""",
    "resize masks by scales": """to = Concat <axis = 0> (c1, n, c2, c2) t = Reshape(a, to)
        times = Concat <axis = 0> (c1, c1, c2, c3) scales = Cast <to = 1> (times) y = Resize(t, , scales)""",
    "open extent": "to = Concat <axis = 0> (n, c2, m1) y = Reshape(a, to)",
    "split": "rest = Sub(n, c1) sizes = Concat <axis = 0> (rest, c1) y, last = Split(a, sizes)",
    "a batch of convolutions": """to = Concat <axis = 0> (m1, c1, c2, c2) t = Reshape(a, to)
        w = Reshape(x, filters) u = Conv <pads = [1, 1, 1, 1]> (t, w) y = GlobalAveragePool(u)""",
    "a length of one is broadcast": "t = Slice(a, c0, c1, c0) y = Add(t, a)",
}
CASES = EVEN_WHEN_EMPTY | NOT_WHEN_EMPTY


def random_chain(seed):
    """Each link turns the matrix `i` into the matrix `o`, and may also read the one before, `p`."""
    links = [
        "o = Transpose(i)",
        "o = Tanh(i)",
        "t = Neg(i) o = Concat <axis = {axis}> (i, t)",
        "o = Slice(i, {start}, {end}, c{axis}, c{step})",
        "t = Reshape(i, m1) u = Reshape(p, m1) v = Concat <axis = 0> (t, u) o = Unsqueeze(v, c{axis})",
        "t = Transpose(i) s = Shape(i) o = Reshape <allowzero = 1> (t, s)",
        "t = ReduceSum(i, c{axis}) o = Sub(i, t)",
        "o = CumSum(i, s{axis})",
        "t = Concat <axis = 0> (c1, c2) o = Tile(i, t)",
        "t = ReduceSum <keepdims = 0> (i, c{other}) u = Less(t, half) o = Compress <axis = {axis}> (i, u)",
        "w = Concat <axis = 0> (c1, c1, c0, c0) v = Pad(i, w, half) s = Shape(v) t = Gather(s, c{axis}) "
        "k = Min(t, c{step}) o, u = TopK <axis = {axis}> (v, k)",
        "t = Concat <axis = 0> (c{axis}, c1, c2, c{other}) o = Pad(i, t, half)",
    ]
    rng = random.Random(seed)
    body, names = "", ["b", "a"]
    for step in range(4):
        axis = rng.randrange(2)
        link = rng.choice(links).format(
            axis=axis, other=1 - axis, step=rng.choice([1, 2, 3]),
            start=rng.choice(["c0", "c1", "m3", "m"]), end=rng.choice(["far", "m1", "c5", "n"]),
        )  # fmt: skip
        renamed = {"i": names[-1], "p": names[-2]} | {letter: f"{letter}_{step}" for letter in "okstuvw"}
        body += re.sub(r"\b[a-z]\b", lambda word, renamed=renamed: renamed.get(word[0], word[0]), link) + "\n"
        names.append(renamed["o"])
    return body + f"y = Identity({names[-1]})"
