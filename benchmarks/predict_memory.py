"""Peak memory of `promptsearch predict` on 100,000 rows against 10,000, with a tiny random model.

And on 100 MB of rows as one JSON list, against the same as JSON Lines.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path

from common import MODEL, peak_megabytes, record

# In a process of its own, since a child starts with its parent's peak memory.
MAKE_MODEL = """
import sys, transformers
name, folder = sys.argv[1:]
sizes = dict(hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2)
config = transformers.AutoConfig.from_pretrained(name, **sizes)
transformers.AutoModelForMaskedLM.from_config(config).save_pretrained(folder)
transformers.AutoTokenizer.from_pretrained(name).save_pretrained(folder)
"""


def measure(folder: Path, pieces: Iterable[str]) -> dict[str, int]:
    inputs, answers = folder / "inputs", folder / "answers.jsonl"
    with inputs.open("w") as file:
        file.writelines(pieces)
    command = [sys.executable, "-m", "promptsearch", "predict", inputs, "--model", folder / "model"]
    command += ["--template", "[X] is located in [Y] .", "--cache-dir", tempfile.mkdtemp(dir=folder)]
    with answers.open("w") as output:
        child = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("predict failed.")
    with answers.open() as lines:
        return {"rows": sum(1 for _ in lines), "peak_megabytes": peak_megabytes(usage)}


def wide_rows(separator: str) -> Iterator[str]:
    for number in range(20_000):
        yield from (separator, json.dumps({"subject": f"Village {number}", "notes": "n" * 5000}))


with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-c", MAKE_MODEL, MODEL, Path(folder, "model")], check=True)
    few, many = (measure(Path(folder), map("Village {}\n".format, range(rows))) for rows in (10_000, 100_000))
    listed = measure(Path(folder), chain("[", islice(wide_rows(","), 1, None), "]"))
    lines = measure(Path(folder), wide_rows("\n"))
ratio = many["peak_megabytes"] / few["peak_megabytes"]
record({"ratio": ratio, "few": few, "many": many, "json_list": listed, "json_lines": lines})
