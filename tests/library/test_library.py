"""The public C interface, called through the shared library alone."""

import ctypes
import json
import os

import pytest
from support.timeline import trace_text
from support.tool import JOB, ROOT

PROGRESS = ctypes.CFUNCTYPE(ctypes.c_bool, ctypes.c_void_p, ctypes.c_uint64, ctypes.c_uint64)


class Run:
    def __init__(self, tool, analysis, path, **options):
        if "GPUTALLY_SANITIZE:STRING=\n" not in (tool.build / "CMakeCache.txt").read_text():
            pytest.skip("a sanitised library cannot be loaded into Python")
        self.library = ctypes.CDLL(str(tool.build / "libgputally.so"))
        self.run, self.query = ctypes.c_void_p(), ctypes.c_void_p()
        self.succeed("gtl_run_create", ctypes.byref(self.run))
        self.succeed("gtl_run_add_input", self.run, path)
        self.succeed("gtl_run_ask", self.run, analysis, ctypes.byref(self.query))
        for name, value in options.items():
            self.succeed("gtl_query_set", self.query, name.replace("_", "-"), value)

    def call(self, name, result, *arguments):
        function = getattr(self.library, name)
        function.restype = result
        return function(
            *(os.fsencode(a) if isinstance(a, (str, os.PathLike)) else a for a in arguments)
        )

    def failure(self, name, *arguments):
        error = ctypes.c_void_p(self.call(name, ctypes.c_void_p, *arguments))
        return error.value and self.call("gtl_error_message", ctypes.c_char_p, error).decode()

    def succeed(self, name, *arguments):
        assert self.failure(name, *arguments) is None

    def save(self, path):
        return self.failure("gtl_run_save", self.run, self.query, path)


@pytest.mark.parametrize(("analysis", "name"), [("export", "a.json"), ("report", "a.html")])
def test_documents_are_saved_as_the_command_writes_them(tool, monkeypatch, analysis, name):
    monkeypatch.chdir(tool.folder)
    run = Run(tool, analysis, JOB)
    assert "needs gtl_run_save" in run.failure("gtl_run_execute", run.run)
    assert "is not ." in run.save("a.csv")
    assert run.save(name) is None
    assert (tool.folder / name).read_text() == tool.run(analysis, JOB).stdout


def test_saving_never_replaces_an_input(tool):
    path = tool.write("a.json.gz", next(JOB.iterdir()).read_bytes())
    assert "is an input" in Run(tool, "export", path).save(path)


def test_a_gate_that_fails_still_saves_its_comparison(tool):
    base = tool.write("base.json", trace_text("kernel k 0..10"))
    new = tool.write("new.json", trace_text("kernel k 0..12"))
    run = Run(tool, "diff", new, base=base, fail_above="5%", gate="compute")
    assert run.save(tool.folder / "a.json") is None
    assert not run.call("gtl_query_passed", ctypes.c_bool, run.query)
    assert json.loads((tool.folder / "a.json").read_text())["gate"][0]["metric"] == "compute_ns"


def test_an_endless_query_can_be_cancelled(tool):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i FROM n) SELECT max(i) FROM n"
    run = Run(tool, "sql", JOB, query=endless)
    finished = []
    progress = PROGRESS(lambda _, done, total: finished.append(done == total) or sum(finished) < 20)
    run.call("gtl_run_on_progress", None, run.run, progress, None)
    assert run.failure("gtl_run_execute", run.run) == "cancelled"


def test_a_run_lists_its_files_and_a_file_tells_its_format(tool):
    run = Run(tool, "kernels", JOB)
    run.succeed("gtl_run_prepare", run.run)
    cursor, found = ctypes.c_size_t(), []
    file = (ctypes.c_char_p * 3)()  # a gtl_file starts with its path, and a kind with its format
    while run.call("gtl_run_next_file", ctypes.c_bool, run.run, ctypes.byref(cursor), file):
        found.append(os.fsdecode(file[0]))
    assert found == sorted(map(str, JOB.iterdir()))
    run.succeed("gtl_identify", found[0], file)
    assert file[0].decode() == tool.rows("check", JOB)[0]["format"]
    assert "is not from" in run.failure("gtl_identify", ROOT / "LICENSE", file)


def test_a_shared_cache_shows_no_host_to_a_run_that_hides_them(tool):
    rows = [f"2026/01/01 10:00:0{i}.000, node{i % 2}, 0, H100, 50 %" for i in range(4)]
    log = tool.write("a.csv", "\n".join(["timestamp, host, index, name, utilization.gpu", *rows]))
    runs, cache = [Run(tool, "devices", log) for _ in range(2)], ctypes.c_void_p()
    runs[0].succeed("gtl_cache_create", ctypes.c_size_t(10**6), ctypes.byref(cache))
    runs[1].call("gtl_run_hide_hosts", None, runs[1].run)
    for run, shows_host in zip(runs, [True, False]):
        run.call("gtl_run_use_cache", None, run.run, cache)
        assert run.save(tool.folder / "a.json") is None
        assert ("node1" in (tool.folder / "a.json").read_text()) == shows_host
