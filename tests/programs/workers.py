"""Runs 40 kernels in a Python program that ends without the C library's exit handlers.

usage: workers.py LIBRARY processes|pool|interrupt, where LIBRARY has stand_in_submit.
"""

from __future__ import annotations

import ctypes
import multiprocessing
import signal
import sys


class Work(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("name", ctypes.c_char_p),
        ("microseconds", ctypes.c_int64),
        ("device_and_call", ctypes.c_uint64),
    )


def run_kernels(count: int) -> None:
    library = ctypes.CDLL(sys.argv[1])
    library.cuInit(0)
    for _ in range(count):
        library.stand_in_submit(Work(1, b"k", 1000))
    library.stand_in_synchronise()


if __name__ == "__main__":
    forking = multiprocessing.get_context("fork")
    if sys.argv[2] == "processes":  # they end through _exit
        workers = [forking.Process(target=run_kernels, args=(20,)) for _ in range(2)]
        for worker in workers:
            worker.start()
    elif sys.argv[2] == "pool":  # leaving the block sends SIGTERM to its idle workers
        with forking.Pool(2) as pool:
            pool.map(run_kernels, [10] * 4)
    else:  # Python shuts down, restores the signal's default action, and sends it to itself
        run_kernels(40)
        signal.raise_signal(signal.SIGINT)
