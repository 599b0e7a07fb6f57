"""The FLOPs of generated shapes, against PyTorch's own counter.

The operators run on meta tensors under the real profiler, and each is then given a kernel.
"""

import json
import random

CASES_OF_A_KIND = 12


def products(torch, size, empty):
    aten = torch.ops.aten
    batch, m, k, n = (size(1, 300) for _ in range(4))
    yield aten.mm, empty(m, k), empty(k, n)
    yield aten.addmm, empty(n), empty(m, k), empty(n, k).t()
    yield aten.bmm, empty(batch, m, k), empty(batch, k, n)
    yield aten.baddbmm, empty(batch, m, n), empty(batch, m, k), empty(batch, k, n)
    left, right = (empty(16 * rows, 16 * k).to(torch.float8_e4m3fn) for rows in (m, n))
    scale = empty(1).float()
    yield aten._scaled_mm, left, right.t(), scale, scale, None, None, torch.bfloat16


def convolutions(torch, size, empty):
    aten = torch.ops.aten
    sides, groups, is_transposed = size(1, 3), size(1, 3), bool(size(0, 1))
    inner, outer = size(1, 9), size(1, 9)
    stride, padding, dilation = ([size(low, low + 2) for _ in range(sides)] for low in (1, 0, 1))
    x = empty(size(1, 8), groups * inner, *(size(14, 30) for _ in range(sides)))
    channels = (groups * inner, outer) if is_transposed else (groups * outer, inner)
    w = empty(*channels, *(size(1, 5) for _ in range(sides)))
    extra = [size(0, step - 1) * is_transposed for step in stride]
    geometry = stride, padding, dilation, is_transposed, extra, groups
    yield aten.convolution, x, w, None, *geometry
    # PyTorch's counter multiplies the gradient of grouped weights by the groups.
    mask = [groups > 1 or bool(size(0, 1)), groups == 1, False]
    y = aten.convolution(x, w, None, *geometry)
    yield aten.convolution_backward, y, x, w, [0], *geometry, mask


def attention(torch, size, empty):
    """PyTorch's counter does not halve causal attention, so none of this is causal."""
    aten = torch.ops.aten
    batch, heads, queries, keys, depth = size(1, 4), size(1, 8), size(1, 99), size(1, 99), 64
    q, k = empty(batch, heads, queries, depth), empty(batch, heads, keys, depth)
    v, out = empty(batch, heads, keys, 32), empty(batch, heads, queries, 32)
    sums, seed = empty(batch, heads, queries).float(), empty().long()
    yield aten._scaled_dot_product_flash_attention, q, k, k, 0.0, False
    yield aten._scaled_dot_product_efficient_attention, q, k, v, None, True, 0.0, False
    yield aten._scaled_dot_product_cudnn_attention, q, k, k, None, True, 0.0, False
    lengths = seed, seed, queries, keys, 0.0, False
    backward = aten._scaled_dot_product_flash_attention_backward
    yield backward, q, q, k, k, q, sums, *lengths, seed, seed
    backward = aten._scaled_dot_product_cudnn_attention_backward
    yield backward, q, q, k, k, q, sums, seed, seed, seed, *lengths
    backward = aten._scaled_dot_product_efficient_attention_backward
    yield backward, out, q, k, v, None, out, sums, seed, seed, 0.0, [True] * 3 + [False], False


def with_kernels(path):
    """Keeps the outermost operators, each in a range of its own and with one kernel."""
    events = json.loads(path.read_text())["traceEvents"]
    kept, end = [], 0
    for event in sorted((e for e in events if e.get("cat") == "cpu_op"), key=lambda e: e["ts"]):
        if event["ts"] < end:
            continue
        end, number = event["ts"] + event["dur"], len(kept) // 4
        place = {"ph": "X", "pid": 1, "tid": 1, "ts": 100 * number, "dur": 10}
        launch = {**place, "args": {"correlation": number + 1, "device": 0, "stream": 7}}
        kept += [{**place, "cat": "user_annotation", "name": str(number)}, {**event, **place}]
        kept += [{**launch, "cat": "cuda_runtime", "name": "cudaLaunchKernel"}]
        kept += [{**launch, "cat": "kernel", "name": "k", "pid": 0, "tid": 7}]
    return json.dumps({"traceEvents": kept})


def test_flops_equal_those_of_pytorchs_counter(tool):
    import torch
    from torch.utils.flop_counter import FlopCounterMode

    def empty(*sizes):
        return torch.empty(sizes, device="meta", dtype=torch.bfloat16)

    size = random.Random(1).randint
    kinds = [products, convolutions, attention] * CASES_OF_A_KIND
    cases = [case for kind in kinds for case in kind(torch, size, empty)]
    expected = {}
    for number, (operator, *arguments) in enumerate(cases):
        with FlopCounterMode(display=False) as counter:
            operator(*arguments)
        expected[str(number)] = f"aten::{operator.__name__}", counter.get_total_flops(), None
    with torch.profiler.profile(record_shapes=True) as profile:
        for operator, *arguments in cases:
            operator(*arguments)
    profile.export_chrome_trace(str(tool.folder / "host.json"))
    path = tool.write("a.json", with_kernels(tool.folder / "host.json"))
    rows = tool.rows("efficiency", path, "--by", "range,name")
    assert {row["range"]: (row["operator"], row["flops"], row["flag"]) for row in rows} == expected
