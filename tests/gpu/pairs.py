"""Profiles one side of a change, and prints the median seconds of a step without the profiler.

usage: pairs.py workers|tf32|attention|graphs before|after TRACE
"""

from __future__ import annotations

import statistics
import sys
import time
from collections.abc import Callable

import torch
from torch import nn

Step = Callable[[], object]


def trainer(model: nn.Module) -> Callable[[torch.Tensor], None]:
    optimizer = torch.optim.SGD(model.cuda().parameters(), lr=1e-3)

    def train(batch: torch.Tensor) -> None:
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()

    return train


def perceptron(width: int, depth: int) -> nn.Module:
    return nn.Sequential(*(nn.Sequential(nn.Linear(width, width), nn.GELU()) for _ in range(depth)))


class SlowBatches(torch.utils.data.Dataset):
    def __len__(self) -> int:
        return 1000

    def __getitem__(self, index: int) -> torch.Tensor:
        time.sleep(0.03)
        return torch.ones(64, 4096)


def workers(is_after: bool) -> Step:
    loader = torch.utils.data.DataLoader(SlowBatches(), None, num_workers=4 * is_after)
    batches = iter(loader)
    train = trainer(perceptron(4096, 4))
    return lambda: train(next(batches).cuda().repeat(48, 1))


def tf32(is_after: bool) -> Step:
    torch.set_float32_matmul_precision("high" if is_after else "highest")
    train = trainer(perceptron(4096, 4))
    batch = torch.randn(8192, 4096, device="cuda")
    return lambda: train(batch)


class Attention(nn.Module):
    def __init__(self, is_fused: bool) -> None:
        super().__init__()
        self.is_fused = is_fused
        self.project = nn.Linear(1024, 3 * 1024)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        q, k, v = self.project(x).unflatten(-1, (3, 16, 64)).permute(2, 0, 3, 1, 4)
        if self.is_fused:
            mixed = nn.functional.scaled_dot_product_attention(q, k, v)
        else:
            mixed = (q @ k.transpose(-1, -2) / 8).softmax(-1) @ v
        return mixed.transpose(1, 2).flatten(2)


def attention(is_after: bool) -> Step:
    train = trainer(nn.Sequential(Attention(is_after), Attention(is_after)).bfloat16())
    batch = torch.randn(8, 2048, 1024, device="cuda", dtype=torch.bfloat16)
    return lambda: train(batch)


def graphs(is_after: bool) -> Step:
    model = perceptron(256, 40).cuda().requires_grad_(False)
    batch = torch.randn(16, 256, device="cuda")
    model(batch)
    if not is_after:
        return lambda: model(batch)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        model(batch)
    return graph.replay


def time_step(step: Step) -> float:
    start = time.perf_counter()
    step()
    torch.cuda.synchronize()
    return time.perf_counter() - start


if __name__ == "__main__":
    change, side, trace = sys.argv[1:]
    changes = {function.__name__: function for function in (workers, tf32, attention, graphs)}
    step = changes[change](side == "after")
    seconds = [time_step(step) for _ in range(40)][10:]
    schedule = torch.profiler.schedule(wait=1, warmup=3, active=4, repeat=1)
    with torch.profiler.profile(schedule=schedule, record_shapes=True) as profiler:
        for _ in range(8):
            time_step(step)
            profiler.step()
    profiler.export_chrome_trace(trace)
    print(statistics.median(seconds))
