"""Tables in pandas, Polars and Arrow."""

import gc

import gputally
import pandas
import pyarrow
import pytest
from support.tool import ROOT

QUERY = """SELECT 'é' AS text, 9007199254740993 AS big, 0.5 AS real, NULL AS none
           UNION ALL SELECT NULL, NULL, NULL, NULL UNION ALL SELECT '', 0, 0.0, NULL"""

# More rows than one thread copies, with texts that do and do not fit into a view.
LONG = """WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 270001)
          SELECT nullif(i % 7, 3) AS number,
                 nullif(substr('abcdefghijklmnop', i % 17), '') || i % 2000 AS text FROM n"""


@pytest.mark.parametrize(
    "ask",
    [
        lambda run: run.events(),
        lambda run: run.ranges(each=True),
        lambda run: run.copies(by="pageable", show="pageable,count"),
        lambda run: run.devices(),
        lambda run: run.table("gpu_ops"),
        lambda run: run.sql(QUERY),
        lambda run: run.sql(f"{QUERY} LIMIT 0"),
        lambda run: run.sql(LONG),
    ],
)
def test_every_cell_survives(ask):
    table = ask(gputally.load(ROOT / "examples" / "training"))
    rows, columns = table.rows, table.columns
    arrow = [
        pyarrow.table(table),
        pyarrow.record_batch(table),
        pyarrow.RecordBatchReader.from_stream(table).read_all(),
    ]
    polars, frame = table.to_polars(), table.to_pandas()
    assert pyarrow.schema(table).names == polars.columns == list(frame.columns) == columns
    table.__arrow_c_stream__(), table.__arrow_c_array__()  # exports that nobody takes are freed
    del table
    gc.collect()
    for converted in arrow:
        converted.validate(full=True)
        assert converted.to_pylist() == rows
    polars.to_arrow().validate(full=True)
    assert polars.to_dicts() == rows
    cells = frame.astype(object).to_dict("records")
    assert [{k: None if pandas.isna(v) else v for k, v in row.items()} for row in cells] == rows
