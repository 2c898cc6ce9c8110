"""The peers: their environments, their copies of the weights, and their runs."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from platformdirs import user_cache_path

from benchmarks.runs import Run, finish, measured
from benchmarks.sets import Recording
from speechmill_models.checkpoints.checkpoint import Checkpoint

_CACHE = user_cache_path("speechmill-benchmarks")
# optimum-intel holds transformers back, and its torchvision does not import beside a CPU torch.
_OPENVINO_PACKAGES = ["av", "openvino-genai==2026.4.*", "optimum-intel==2.2.*", "torch==2.13.0"]
_INT8_INPUTS = ["--property", "INFERENCE_PRECISION_HINT=f32"]  # which it then quantises as it goes


@dataclass(frozen=True)
class Peer:
    prepare: Callable[[Checkpoint], list[str | Path]]  # gives its command
    settings: list[list[str]]  # the flags that may be its best

    def run(
        self, model: Checkpoint, recordings: list[Recording], flags: list[str], scratch: Path
    ) -> Run:
        files, result = scratch / "files.json", scratch / "peer.json"
        files.write_text(json.dumps([str(recording.path) for recording in recordings]))
        command, started = self.prepare(model), time.monotonic()
        process = subprocess.Popen([*measured(scratch), *command, files, result, *flags])
        peak_bytes = finish(process, scratch)
        total = time.monotonic() - started
        answer = json.loads(result.read_text())
        return Run(answer["texts"], answer["seconds"], total - answer["seconds"], peak_bytes)


def _faster_whisper(model: Checkpoint) -> list[str | Path]:
    folder = _CACHE / "ctranslate2" / model.revision
    if not (folder / "preprocessor_config.json").exists():
        converter = [sys.executable, "-m", "ctranslate2.converters.transformers", "--force"]
        options = ["--model", model.folder, "--output_dir", folder, "--quantization", "int8"]
        copied = ["--copy_files", "tokenizer.json", "preprocessor_config.json"]
        subprocess.run([*converter, *options, *copied], check=True)
    return [sys.executable, Path(__file__).with_name("faster_whisper_peer.py"), folder]


def _openvino(model: Checkpoint) -> list[str | Path]:
    home, folder = _CACHE / "openvino-home", _CACHE / "openvino" / model.revision
    python = home / "venv/bin/python"
    if not (refusal := home / "intel/openvino_telemetry").exists():
        subprocess.run([sys.executable, "-m", "venv", home / "venv"], check=True)
        subprocess.run([python, "-m", "pip", "install", "-q", *_OPENVINO_PACKAGES], check=True)
        subprocess.run([python, "-m", "pip", "uninstall", "-qy", "torchvision"], check=True)
        refusal.parent.mkdir(exist_ok=True)
        refusal.write_text("0")
    inside = ["env", f"HOME={home}", "HF_HUB_OFFLINE=1"]  # where telemetry is refused
    if not (folder / "openvino_detokenizer.xml").exists():
        export = [python.with_name("optimum-cli"), "export", "openvino", "--weight-format", "int8"]
        task = ["--task", "automatic-speech-recognition-with-past"]
        command = [*inside, *export, *task, "-m", model.folder, folder]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return [*inside, python, Path(__file__).with_name("openvino_peer.py"), folder]


def _onnx_asr(model: Checkpoint) -> list[str | Path]:
    folder = _CACHE / "onnx-asr" / model.revision
    if not (folder / "config.json").exists():
        export = Path(__file__).with_name("onnx_asr_export.py")
        subprocess.run([sys.executable, export, model.folder, folder], check=True)
    peer = Path(__file__).with_name("onnx_asr_peer.py")
    return ["env", "ORT_DISABLE_TELEMETRY=1", sys.executable, peer, folder]


PARAKEET_PEERS = {"onnx-asr": Peer(_onnx_asr, [[], ["--per-core"]])}
WHISPER_PEERS = {
    "OpenVINO": Peer(_openvino, [[], ["--per-core"], _INT8_INPUTS, ["--per-core", *_INT8_INPUTS]]),
    "faster-whisper": Peer(_faster_whisper, [[]]),
}
PEERS = PARAKEET_PEERS | WHISPER_PEERS
