"""Prints a log as `nvidia-smi --query-gpu=FIELDS --format=csv -lms 100` does, for a rehearsal."""

import datetime
import sys
import time

fields = sys.argv[1].removeprefix("--query-gpu=").split(",")
print(", ".join(f"{field} [W]" if "power" in field else field for field in fields))
while True:
    now = datetime.datetime.now().strftime("%Y/%m/%d %H:%M:%S.%f")[:-3]
    values = {"timestamp": now, "index": "0", "name": "Stand-in 1"}
    print(", ".join(values.get(field, "90") for field in fields), flush=True)
    time.sleep(0.1)
