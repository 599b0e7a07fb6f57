"""This program is something to capture on a GPU: a small transformer with a slow loader.

python capture.py trace.json.gz                # with torch.profiler
gputally record -o recording -- python capture.py
"""

import contextlib
import sys
import time

import torch

trace = sys.argv[1] if len(sys.argv) > 1 else None
block = torch.profiler.record_function if trace else torch.cuda.nvtx.range

layer = torch.nn.TransformerEncoderLayer(1024, 16, 4096, batch_first=True)
model = torch.nn.TransformerEncoder(layer, 2, enable_nested_tensor=False).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(64, 512, 1024)


def step():
    with block("load"):
        time.sleep(0.02)
        data = batch.cuda()
    with block("forward"), torch.autocast("cuda", torch.bfloat16):
        loss = model(data).square().mean()
    with block("backward"):
        loss.backward()
    with block("optimizer"):
        optimizer.step()
        optimizer.zero_grad()
        loss.item()


def too_large():
    with block("too large"), contextlib.suppress(torch.OutOfMemoryError):
        torch.empty(2**40, device="cuda")


if trace:
    schedule = torch.profiler.schedule(wait=2, warmup=1, active=3, repeat=1)
    with torch.profiler.profile(schedule=schedule, profile_memory=True) as profiler:
        for number in range(6):
            step()
            if number == 5:
                too_large()
            profiler.step()
    profiler.export_chrome_trace(trace)
else:
    for number in range(23):
        with block("step" if number >= 3 else "warm-up"):
            step()
