"""Where models come from, and what is said when their files are wrong."""

import gzip
import hashlib
import json
import math
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

import numpy as np
import pytest

from harness.cluster import Cluster
from harness.data import MINIATURE
from harness.media import EXAMPLES, SPOKEN
from harness.qwen_layouts import edit_json
from harness.servers import free_ports
from speechmill.settings import Settings
from speechmill_cli.actions.model_files import check, pull
from speechmill_models.checkpoints.sources import find, find_local
from speechmill_models.errors import ModelError
from speechmill_models.families.table import family_of
from speechmill_models.recognition import RecognitionRequest
from speechmill_worker.catalog.catalog import Catalog

OWN_CLASS = """
from transformers import Qwen2Tokenizer

class Whispering(Qwen2Tokenizer):
    def decode(self, *arguments, **named):
        return super().decode(*arguments, **named).lower()
"""


@pytest.fixture
def checked(capsys):
    def printed(folder, status, **settings):
        assert check(Settings(**settings), str(folder)) == status
        return capsys.readouterr().out

    return printed


def at_full_size(listings, size, folder):
    """The published names and shapes, in a sparse file that takes no room."""
    source, header, end = listings / "qwen3-asr", {}, 0
    listing = gzip.decompress((source / f"tensors.{size}.derived.json.gz").read_bytes())
    for name, shape in json.loads(listing).items():
        start, end = end, end + 2 * math.prod(shape)
        header[name] = {"dtype": "BF16", "shape": shape, "data_offsets": [start, end]}
    with (folder / "model.safetensors").open("wb") as file:
        text = json.dumps(header).encode()
        file.truncate(file.write(len(text).to_bytes(8, "little") + text) + end)
    shutil.copyfile(source / f"config.{size}.rebuilt.json", folder / "config.json")
    shutil.copyfile(source / "tokenizer_config.rebuilt.json", folder / "tokenizer_config.json")
    (folder / "added_tokens.json").write_text('{"<timestamp>": 151705}')
    for name in ("vocab.json", "merges.txt"):
        (folder / name).write_bytes(
            gzip.decompress((listings / f"qwen-bpe/{name}.gz").read_bytes())
        )
    return folder


@pytest.mark.parametrize("size", ["0.6B", "1.7B", "aligner-0.6B"])
def test_names_and_shapes_at_full_size(listings, tmp_path, checked, size):
    title = "Qwen3-ForcedAligner" if "aligner" in size else "Qwen3-ASR"
    assert f"is complete: {title}." in checked(at_full_size(listings, size, tmp_path), 0)


def test_the_published_tokens(listings, tmp_path):
    family = family_of(find(str(at_full_size(listings, "0.6B", tmp_path))))
    request = RecognitionRequest(np.zeros(1))
    prompt = family.prompt(request)
    assert prompt.before == [151644, 8948, 198, 151645, 198, 151644, 872, 198, 151669]
    assert prompt.after == [151670, 151645, 198, 151644, 77091, 198]
    replies = json.loads((listings / "qwen3-asr/real_outputs.json").read_bytes())["generated"]
    for reply, code in zip(replies, ("en", "zh"), strict=True):
        *tokens, end = reply["ids"]
        heading = family.heading(request, tokens, [0] * len(tokens))
        text = family.tokenizer.decode(tokens[heading.num_tokens :])
        assert (heading.language, text) == (code, reply["text"].partition("<asr_text>")[2])
        assert family.tokenizer.encode(text) == tokens[heading.num_tokens :]
        assert end in family.ends


@pytest.mark.parametrize(
    ("part", "key", "value", "message"),
    [
        ("text_config", "num_hidden_layers", 3, "lacks the tensor thinker.model.layers.2"),
        ("audio_config", "encoder_layers", 1, "such as thinker.audio_tower.layers.1"),
        ("text_config", "head_dim", 16, "q_proj.weight has shape (128, 64)"),
        ("text_config", "rope_theta", None, "rope_theta is None"),
        ("text_config", "rope_scaling", {"rope_type": "yarn"}, "rope_type is 'yarn'"),
        (None, "audio_token_id", 7, "in the tokenizer, but 7 in config.json"),
    ],
)
def test_a_config_that_does_not_fit(copy, checked, part, key, value, message):
    def change(whole):
        (whole["thinker_config"][part] if part else whole["thinker_config"])[key] = value
        return whole

    edit_json(copy / "config.json", change)
    assert message in checked(copy, 1)


def test_each_missing_file_is_named(copy, checked, tiny):
    assert "is complete: Whisper." in checked(tiny.folder.parent.parent, 0)  # the cache's folder
    shard = copy / "model-00002-of-00002.safetensors"
    shard.write_bytes(shard.read_bytes()[:-9])
    assert f"cannot read {shard.name}" in checked(copy, 1)
    gone = ["config.json", shard.name, "merges.txt", "tokenizer_config.json"]
    for name in gone:
        (copy / name).unlink()
    assert checked(copy, 1).splitlines()[:-1] == [f"Missing: {name}" for name in gone]
    (copy / "model.safetensors.index.json").unlink()
    assert "Missing: model.safetensors.index.json" in checked(copy, 1)


def test_files_that_are_there_but_not_whole(copy, checked, tmp_path):
    merges = (copy / "merges.txt").read_text(encoding="utf-8")
    (copy / "merges.txt").write_text(merges + " \n", encoding="utf-8-sig", newline="\r\n")
    edit_json(copy / "config.json", lambda config: json.loads(json.dumps(config), parse_int=float))
    assert "is complete" in checked(copy, 0)
    (copy / "merges.txt").write_text("".join(merges.splitlines(True)[:100]), encoding="utf-8")
    assert "merges.txt is cut short" in checked(copy, 1)
    first, second = sorted(copy.glob("model-*"))
    shutil.copy(first, second)
    assert f"is in {first.name} and in {second.name}" in checked(copy, 1)
    for shard in (first, second):
        shard.write_text("version https://git-lfs.github.com/spec/v1\n")
    assert checked(copy, 1).count("git-lfs has not fetched it") == 2
    with pytest.raises(ModelError, match="git-lfs"):
        pull(Settings(), str(copy), str(tmp_path / "carried"))


def test_another_whisper_s_tokenizer_is_refused(tiny, tmp_path, checked):
    whole = json.loads((tiny.folder / "tokenizer.json").read_bytes())
    assert "is complete" in checked(tiny.folder, 0, tokenizer=str(tiny.folder))
    whole["added_tokens"] = [t for t in whole["added_tokens"] if t["content"] != "<|su|>"]
    (tmp_path / "tokenizer.json").write_text(json.dumps(whole))
    assert "50362 in the tokenizer" in checked(tiny.folder, 1, tokenizer=str(tmp_path))


def test_a_script_beside_a_model_is_no_new_revision(copy):
    before = find(str(copy)).revision
    (copy / "train.py").touch()
    assert find(str(copy)).revision == before


def test_a_revision_may_be_named(tiny):
    assert find_local(f"{tiny.name}@{tiny.revision}").folder == tiny.folder
    assert find_local(f"{tiny.name}@{'0' * 40}") is None


@pytest.mark.parametrize("origin", ["", "someone/model--"])
def test_a_tokenizer_class_runs_only_if_it_is_trusted(copy, tmp_path, checked, origin):
    (words := tmp_path / "words").mkdir()
    for name in ("vocab.json", "merges.txt", "tokenizer_config.json"):
        (copy / name).rename(words / name)
    assert "Missing: tokenizer.json" in checked(copy, 1)
    assert "is complete" in checked(copy, 0, tokenizer=str(words))
    own = {"auto_map": {"AutoTokenizer": [f"{origin}tokenization_own.Whispering", None]}}
    edit_json(words / "tokenizer_config.json", lambda config: config | own)
    assert f"{words}/tokenization_own.py" in checked(copy, 1, tokenizer=str(words))
    (words / "tokenization_own.py").write_text("raise SystemExit('it ran')")
    assert "give --trust-remote-code" in checked(copy, 1, tokenizer=str(words))
    (words / "tokenization_own.py").write_text(OWN_CLASS)
    if origin:
        flags = (
            "--model",
            copy,
            "--tokenizer",
            words,
            "--trust-remote-code",
            "--prompt",
            "<asr_text>",
        )
        with Cluster(tmp_path, "tests.cli.offline", {"HF_HOME": str(tmp_path)}) as offline:
            offline.run("transcribe", EXAMPLES / "welcome.mp3", "-o", "out", *flags)
        assert (tmp_path / "out/welcome.mp3.txt").read_text() == SPOKEN[
            "welcome.mp3"
        ].lower() + "\n"


def test_a_copy_is_complete_and_overwrites_nothing(command, tmp_path, tiny, checked):
    for _ in range(2):
        command("pull", tiny.name, "--to", "carried", name="models")
    assert not any(path.is_symlink() for path in (tmp_path / "carried").iterdir())
    assert "is complete: Whisper." in checked(tmp_path / "carried", 0)
    before = sorted((tmp_path / "carried").iterdir())
    assert "another" in command("pull", MINIATURE, "--to", "carried", name="models", status=2)
    assert sorted((tmp_path / "carried").iterdir()) == before
    first = command("list", name="models", model="carried").splitlines()[1]
    assert first.split() == [str(tmp_path / "carried"), "default", "Whisper", "here"]


def test_a_model_on_s3_is_cached_and_follows_its_objects(s3, command, copy, tmp_path, monkeypatch):
    for name, value in s3.environment.items():
        monkeypatch.setenv(name, value)
    command.environment |= s3.environment
    prefix, told = s3.new_prefix(), []
    catalog = Catalog(Settings(home=tmp_path / "other"), told.append)
    with pytest.raises(ModelError, match="no model's files"):
        catalog.recognizer(prefix)
    command("pull", copy, "--to", prefix, name="models")
    command(EXAMPLES / "welcome.mp3", "-o", "out", "--model", prefix + "/")
    made, first = command.json("out/welcome.mp3.json"), catalog.recognizer(prefix).checkpoint
    assert made["text"] == SPOKEN["welcome.mp3"]
    assert (made["provenance"]["model"], made["provenance"]["revision"]) == (prefix, first.revision)
    assert (catalog.recognizer(prefix).checkpoint, len(told)) == (first, 1)
    s3.put(f"{prefix}/config.json", (copy / "config.json").read_bytes() + b" ")
    second = catalog.recognizer(prefix).checkpoint
    assert (second.revision == first.revision, first.folder.exists()) == (False, False)
    s3.client.delete_object(Bucket="test", Key=f"{prefix}/merges.txt".removeprefix("s3://test/"))
    assert (catalog.recognizer(prefix).checkpoint, "lacks merges.txt" in told[-1]) == (second, True)
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_ports(1)[0]}")
    assert catalog.recognizer(prefix).checkpoint == second


class ModelScope(BaseHTTPRequestHandler):
    def do_GET(self):
        url = urlsplit(self.path)
        files = {path.name: path.read_bytes() for path in MINIATURE.iterdir()}
        if url.path.endswith("/repo/files"):
            listed = [
                {"Path": name, "Size": len(data), "Sha256": hashlib.sha256(data).hexdigest()}
                for name, data in files.items()
            ]
            body = json.dumps({"Code": 200, "Data": {"Files": listed}}).encode()
        else:
            body = files.get(parse_qs(url.query).get("FilePath", [""])[0], b"{}")
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def test_modelscope_s_own_client_fetches_once(tmp_path):
    name = "modelscope://Qwen/miniature@v1"
    with ThreadingHTTPServer(("127.0.0.1", 0), ModelScope) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        environment = {
            "MODELSCOPE_ENDPOINT": f"http://127.0.0.1:{server.server_port}",
            "MODELSCOPE_DOWNLOAD_INTRA_CLOUD": "false",  # or it asks which cloud it runs in
            "MODELSCOPE_CACHE": str(tmp_path / "cache"),
            "MODELSCOPE_HOME": str(tmp_path / "settings"),
        }
        with Cluster(tmp_path, "speechmill_cli", environment) as online:
            online.run("models", "pull", name)
        server.shutdown()
    with Cluster(tmp_path, "tests.cli.offline", environment) as offline:
        assert f"{name} is complete: Qwen3-ASR." in offline.run("models", "check", name)
