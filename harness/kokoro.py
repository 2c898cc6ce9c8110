"""Kokoro as a user's folder of it, with voices from elsewhere than the hub."""

from pathlib import Path

from speechmill_models.checkpoints import sources
from speechmill_models.families.kokoro import files


def kokoro_folder(folder: Path, voices: Path) -> Path:
    patterns = [pattern for pattern in files.PATTERNS if "*" not in pattern]
    found = sources.find_local(files.REPOSITORY, files.missing_files)
    hub = (found or sources.download(files.REPOSITORY, patterns)).folder
    (folder / "onnx").mkdir(parents=True)
    for name in patterns:
        (folder / name).symlink_to((hub / name).resolve())
    (folder / "voices").symlink_to(voices.resolve())
    return folder
