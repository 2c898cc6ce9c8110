"""whisper-tiny in the layout of the `.en` checkpoints: one text token fewer, and no language."""

import json

from safetensors.torch import load_file, save_file

from speechmill_models.checkpoints import sources

DROPPED = 50_256


def shifted(value):
    if isinstance(value, dict):
        return {key: shifted(item) for key, item in value.items() if item != DROPPED}
    if isinstance(value, list):
        return [shifted(item) for item in value]
    return value - 1 if type(value) is int and DROPPED < value < 52_000 else value


def english_only(source, folder):
    for name in ("config", "generation_config", "tokenizer", "preprocessor_config"):
        content = shifted(source.read_json(f"{name}.json"))
        for key in ("lang_to_id", "task_to_id", "forced_decoder_ids"):
            content.pop(key, None)
        if name == "generation_config":
            content["is_multilingual"] = False
            # These weights were not trained for a bare start token, and would stop at once.
            content["suppress_tokens"] += range(
                content["eos_token_id"], content["no_timestamps_token_id"]
            )
        (folder / f"{name}.json").write_text(json.dumps(content))
    tensors = load_file(source.folder / "model.safetensors")
    table = tensors["model.decoder.embed_tokens.weight"]
    tensors["model.decoder.embed_tokens.weight"] = table[
        [i for i in range(len(table)) if i != DROPPED]
    ]
    save_file(tensors, folder / "model.safetensors", {"format": "pt"})
    return sources.find(str(folder))
