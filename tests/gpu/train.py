"""Trains a small transformer in steps marked with plain NVTX, and prints their time as JSON."""

import argparse
import contextlib
import json
import os
import statistics
import time

import torch
from torch.cuda import nvtx

parser = argparse.ArgumentParser()
parser.add_argument("--steps", type=int, default=5)
parser.add_argument("--batch", type=int, default=32)
parser.add_argument("--trace", help="profile the steps with torch.profiler, into this file")
parser.add_argument("--kill", action="store_true", help="die of SIGKILL after the steps")
options = parser.parse_args()

torch.manual_seed(0)
layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 6, enable_nested_tensor=False).cuda()
optimizer = torch.optim.AdamW(model.parameters())
data = torch.randn(options.batch, 512, 1024).pin_memory()


def step() -> None:
    with nvtx.range("forward"), torch.autocast("cuda", torch.bfloat16):
        loss = model(data.cuda(non_blocking=True)).square().mean()
    with nvtx.range("backward"):
        loss.backward()
    with nvtx.range("optimizer"):
        optimizer.step()
        optimizer.zero_grad()


with nvtx.range("warm-up"):
    for _ in range(5):
        step()
    torch.cuda.synchronize()

seconds = []
with torch.profiler.profile() if options.trace else contextlib.nullcontext() as profile:
    for _ in range(options.steps):
        start = time.perf_counter()
        with nvtx.range("step"):
            step()
        torch.cuda.synchronize()
        seconds.append(time.perf_counter() - start)
if options.trace:
    profile.export_chrome_trace(options.trace)
print(json.dumps({"step_seconds": statistics.median(seconds)}), flush=True)
if options.kill:
    with nvtx.range("dying"):
        time.sleep(1)
        os.kill(os.getpid(), 9)
