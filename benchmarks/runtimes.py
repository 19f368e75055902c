"""What other runtimes and number types would gain on BERT, in CPU time on one thread, as medians of seven.

A runtime gets one full batch of short texts with no padding, which is its best case. It is held
against torch as we run it, which on AMD processors is through oneDNN.

    pip install onnx onnxruntime onnxscript openvino
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import torch
from common import MODEL, VOCABULARY, facts, manual_template, record_for_processor
from transformers import AutoModel, AutoModelForMaskedLM, AutoTokenizer

import promptsearch as ps
from promptsearch.backends.huggingface.kernels import fast_layers
from promptsearch.data.answer_lists import read_answers
from promptsearch.data.examples import ExampleReader
from promptsearch.data.sampling import sample

REPEATS, FACTS = 7, 300
torch.set_num_threads(1)
torch.manual_seed(0)


class Encoder(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.model = AutoModel.from_pretrained(MODEL, add_pooling_layer=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        return self.model(ids).last_hidden_state


def runtimes(encoder: Encoder, ids: torch.Tensor, folder: Path) -> dict[str, Callable[[], object]]:
    torch.onnx.export(encoder, (ids,), file := folder / "encoder.onnx", input_names=["ids"], verbose=False)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    vino, compiled = openvino.Core().compile_model(file, "CPU", settings), torch.compile(encoder)

    def with_our_layers() -> torch.Tensor:
        with fast_layers(encoder.model):
            return encoder(ids)

    return {
        "torch": with_our_layers,
        "torch.compile": lambda: compiled(ids),
        "ONNX Runtime": lambda: session.run(None, {"ids": ids.numpy()})[0],
        "OpenVINO": lambda: vino(ids.numpy())[0],
    }


def timed(work: Callable[[], object]) -> tuple[float, np.ndarray]:
    started, outcome = time.process_time(), np.asarray(work())
    return time.process_time() - started, outcome


def by_runtime() -> dict[str, dict[str, float]]:
    with tempfile.TemporaryDirectory() as folder, torch.no_grad():
        works = runtimes(Encoder().eval(), torch.randint(1000, 20_000, (85, 12)), Path(folder))
        first = {name: timed(work)[1] for name, work in works.items()}
        runs = [{name: timed(work)[0] for name, work in works.items()} for _ in range(REPEATS)]
    return {
        name: {
            "speed": statistics.median(run["torch"] / run[name] for run in runs),
            "largest_difference": float(np.abs(vectors - first["torch"]).max()),
        }
        for name, vectors in first.items()
    }


def by_number_type() -> dict[str, dict[str, float]]:
    subjects = [fact.input for fact in sample(ExampleReader().labelled(facts("lama/trex", "P131")), FACTS, 0)]
    asked = {"answers": read_answers(VOCABULARY), "cache_gb": 0}

    def scored(model: ps.Backend) -> tuple[float, np.ndarray]:
        return timed(lambda: ps.score(model, [manual_template("P131")], subjects, **asked))

    runs = {dtype: scored(ps.load_model(MODEL, dtype=dtype)) for dtype in ("float32", "bfloat16")}
    runs["int8"] = scored(quantised())
    seconds, exact = runs.pop("float32")
    return {
        dtype: {"speed": seconds / own, "changed_answers": (scores.argmax(-1) != exact.argmax(-1)).mean()}
        for dtype, (own, scores) in runs.items()
    }


class Int8Linear(torch.nn.Module):
    """Each token has a scale of its own, so that a score does not depend on its batch."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self.bias, (weight, scales) = layer.bias, self.rounded(layer.weight.detach())
        self.weight, self.scales = weight.T, scales.T

    @staticmethod
    def rounded(lines: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        scales = lines.abs().amax(-1, keepdim=True).clamp_min(1e-9) / 127
        return (lines / scales).round_().to(torch.int8), scales

    def forward(self, vectors: torch.Tensor) -> torch.Tensor:
        lines, scales = self.rounded(vectors.flatten(0, -2))
        products = torch._int_mm(lines, self.weight).float().mul_(scales)
        return torch.addcmul(self.bias, products, self.scales).view(*vectors.shape[:-1], -1)


def quantised() -> ps.Backend:
    model = AutoModelForMaskedLM.from_pretrained(MODEL)
    for name, layer in list(model.bert.encoder.named_modules()):
        if isinstance(layer, torch.nn.Linear):
            model.bert.encoder.set_submodule(name, Int8Linear(layer))
    return ps.load_model(model, AutoTokenizer.from_pretrained(MODEL))


record_for_processor({"number_types": by_number_type(), "runtimes": by_runtime()})
