"""scripts/check-layers, on small trees that keep the rules or break one of them."""

import subprocess
import sys

import pytest
from support.tool import ROOT


@pytest.mark.parametrize(
    ("name", "code", "fault"),
    [
        ("src/commands/a/a.c", '#include "base/vec.h"\n#include "commands/commands.h"', None),
        ("src/read/a/a.c", '#include "read/common/text/sheet.h"\n#include "read/format.h"', None),
        ("src/cli/record/a.c", '#include "read/nsys/converter.h"', None),
        ("src/run/a.c", "/* trace_format and sql_analysis */", None),
        ("src/view/a.c", '#include "query/tally.h"', "view may not include query"),
        ("src/commands/a.c", '#include "read/format.h"', "commands may not include read"),
        ("src/cli/a.c", '#include "read/nsys/converter.h"', "cli may not include read"),
        ("src/read/a/a.c", '#include "record/layout.h"', "read may not include record"),
        ("python/native/a.c", '#include "run/run.h"', "native may not include run"),
        ("src/read/a/a.c", '#include "read/trace/json.h"', "read/trace is not for others"),
        ("src/commands/a.c", '#include "commands/diff/side.h"', "commands/diff is not for others"),
        ("src/measure/a.c", '#include "base/table.h"', "knows no tables"),
        ("src/run/a.c", "void *p = &trace_format;", "belongs to read/trace"),
        ("src/run/a.c", "void *p = &sql_analysis;", "only commands may"),
        ("src/base/a.c", "#include <model/profile.h>", "base may not include model"),
        ("src/base/a.c", '#include "base/../run/run.h"', "by its path"),
        ("src/extra/a.c", "", "no layer"),
    ],
)
def test_each_rule(tmp_path, name, code, fault):
    for path, text in {
        name: code,
        "src/read/trace/t.c": "const struct format trace_format = {};",
    }.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    command = [sys.executable, ROOT / "scripts" / "check-layers", tmp_path]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == bool(fault)
    assert (fault or "") in done.stderr
