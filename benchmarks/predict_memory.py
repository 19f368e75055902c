"""Peak memory of `promptsearch predict` on 100,000 rows against 10,000, with a tiny random model."""

import os
import subprocess
import sys
import tempfile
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


def measure(folder: Path, rows: int) -> dict[str, int]:
    inputs, answers = folder / "inputs.txt", folder / "answers.jsonl"
    inputs.write_text("".join(f"Village {number}\n" for number in range(rows)))
    command = [sys.executable, "-m", "promptsearch", "predict", inputs, "--model", folder / "model"]
    command += ["--template", "[X] is located in [Y] .", "--cache-dir", folder / f"cache-{rows}"]
    with answers.open("w") as output:
        child = subprocess.Popen(command, stdout=output)
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit("predict failed.")
    with answers.open() as lines:
        return {"rows": sum(1 for _ in lines), "peak_megabytes": peak_megabytes(usage)}


with tempfile.TemporaryDirectory() as folder:
    subprocess.run([sys.executable, "-c", MAKE_MODEL, MODEL, Path(folder, "model")], check=True)
    few, many = (measure(Path(folder), rows) for rows in (10_000, 100_000))
record({"ratio": many["peak_megabytes"] / few["peak_megabytes"], "few": few, "many": many})
