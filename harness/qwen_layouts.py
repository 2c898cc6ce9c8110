"""Rewrite a Qwen3-ASR folder from the -hf layout into the makers' original one."""

import json

PREFIXES = {
    "model.multi_modal_projector.linear_1.": "thinker.audio_tower.proj1.",
    "model.multi_modal_projector.linear_2.": "thinker.audio_tower.proj2.",
    "model.audio_tower.": "thinker.audio_tower.",
    "model.language_model.": "thinker.model.",
    "score.": "thinker.lm_head.",
}


def edit_json(path, change):
    path.write_text(json.dumps(change(json.loads(path.read_bytes()))))


def as_original(source, folder):
    """In two shards, with the tokenizer as vocab.json and merges.txt."""
    from safetensors.torch import load_file, save_file

    folder.mkdir()
    tensors = {
        PREFIXES[prefix] + name.removeprefix(prefix): tensor
        for name, tensor in load_file(source / "model.safetensors").items()
        for prefix in [next(filter(name.startswith, PREFIXES))]
    }
    head = tensors.setdefault(
        "thinker.lm_head.weight", tensors["thinker.model.embed_tokens.weight"].clone()
    )
    shards = {name: f"model-0000{n % 2 + 1}-of-00002.safetensors" for n, name in enumerate(tensors)}
    for shard in set(shards.values()):
        save_file({name: t for name, t in tensors.items() if shards[name] == shard}, folder / shard)

    config = json.loads((source / "config.json").read_bytes())
    text = config["text_config"]
    text |= {"rope_theta": text.pop("rope_parameters")["rope_theta"], "rope_scaling": None}
    thinker = {key: config[key] for key in ("audio_config", "text_config", "audio_token_id")}
    if "TokenClassification" in config["architectures"][0]:
        thinker["classify_num"] = len(head)
    whole = json.loads((source / "tokenizer.json").read_bytes())
    files = {
        "config.json": {
            "model_type": "qwen3_asr",
            "thinker_config": thinker,
            "timestamp_token_id": config["timestamp_token_id"],
        },
        "model.safetensors.index.json": {"weight_map": shards},
        "vocab.json": whole["model"]["vocab"],
        "tokenizer_config.json": {
            "added_tokens_decoder": {t["id"]: t for t in whole["added_tokens"]}
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    merges = "".join(f"{a} {b}\n" for a, b in whole["model"]["merges"])
    (folder / "merges.txt").write_text(merges, encoding="utf-8")
    return folder
