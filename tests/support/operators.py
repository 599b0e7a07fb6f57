"""Writes traces of operators with their inputs, as PyTorch does with record_shapes=True."""

import itertools
import json
import math
from types import SimpleNamespace

NO_INPUT = {"Input Dims": [], "Input type": "", "Input Strides": [], "Concrete Inputs": ""}


def tensor(*sizes, type="float", strides=None):
    strides = strides or [math.prod(sizes[i + 1 :]) for i in range(len(sizes))]
    return {**NO_INPUT, "Input Dims": [*sizes], "Input type": type, "Input Strides": strides}


def as_input(value):
    if isinstance(value, dict):
        return value
    kind = "ScalarList" if isinstance(value, list) else "Scalar"
    return {**NO_INPUT, "Input type": kind, "Concrete Inputs": str(value)}


def call(name, *inputs, kernel="k", us=100, inner=(), lasts=0, **args):
    """An operator that calls `inner`, and then launches `kernel` and waits for it.

    The kernel "HtoD" is a copy. A name with "#" gives a range, and one with ": " a Python frame.
    """
    described = {key: [as_input(value)[key] for value in inputs] for key in NO_INPUT if inputs}
    args = {**described, **args}
    return SimpleNamespace(name=name, kernel=kernel, us=us, inner=inner, lasts=lasts, args=args)


def kernel_only(kernel="k", us=100):
    return call(None, kernel=kernel, us=us)


def write_operators(path, calls, gpu="NVIDIA A100-PCIE-40GB"):
    events = []
    ids = itertools.count(1)

    def add(category, name, start, length, args, row=100):
        times = {"ts": start, "dur": length, "pid": row, "tid": row}
        events.append({"ph": "X", "cat": category, "name": name, **times, "args": args})

    def add_call(operator, start):
        time = start + 1
        for inner in operator.inner:
            time = add_call(inner, time)
        if operator.kernel:
            work = {"correlation": next(ids), "device": 0, "stream": 7}
            add("cuda_runtime", "cudaLaunchKernel", time, 1, {"correlation": work["correlation"]})
            if operator.kernel == "HtoD":
                add("gpu_memcpy", "Memcpy HtoD (Pinned -> Device)", time + 2, operator.us, work, 0)
            else:
                add("kernel", operator.kernel, time + 2, operator.us, work, 0)
            time += 2 + operator.us
        end = max(time + 1, start + operator.lasts)
        if operator.name:
            category = "python_function" if ": " in operator.name else "cpu_op"
            category = "user_annotation" if "#" in operator.name else category
            add(category, operator.name, start, end - start, operator.args)
        return end

    time = 0
    for operator in calls:
        time = add_call(operator, time)
    path.write_text(
        json.dumps({"deviceProperties": [{"id": 0, "name": gpu}], "traceEvents": events})
    )
    return path
