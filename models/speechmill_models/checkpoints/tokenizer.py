"""Text to tokens and back, such that no text can become a marker. Imports no torch."""

import re
from collections.abc import Callable, Mapping
from itertools import groupby

import tokenizers
from tokenizers import decoders, models, normalizers, pre_tokenizers

from speechmill_models.checkpoints.checkpoint import TOKENIZER_CONFIG, Checkpoint
from speechmill_models.errors import ModelError

_MARKER = re.compile(r"<\S+>")  # other added tokens are a fine-tune's own words
_SLACK = 8  # of tokens that no merge makes


class Tokenizer:
    def __init__(
        self,
        model: str,
        encode: Callable[[str], list[int]],
        decode: Callable[[list[int]], str],
        added: Mapping[str, int],
        piece: Callable[[int], str | None],
    ) -> None:
        self.markers = {text: token for text, token in added.items() if _MARKER.fullmatch(text)}
        self.encode = encode
        self._model = model
        self._decode = decode
        self._piece = piece
        self._added = {token: "" if text in self.markers else text for text, token in added.items()}

    def marker(self, text: str, expected: int | None = None) -> int:
        """`expected` is its id according to config.json."""
        if (token := self.markers.get(text)) is None:
            raise ModelError(f"model {self._model}: the tokenizer has no token {text}")
        if expected not in (None, token):
            raise ModelError(
                f"model {self._model}: {text} is {token} in the tokenizer, "
                f"but {expected} in config.json"
            )
        return token

    def piece(self, token: int) -> str:
        """As the tokenizer's files spell it. Empty for a marker."""
        return self._added[token] if token in self._added else self._piece(token) or ""

    def spell(self, text: str) -> str:
        return "".join(self._piece(token) or "" for token in self.encode(text))

    def decode(self, tokens: list[int]) -> str:
        """Markers are left out."""
        return "".join(
            "".join(map(self._added.__getitem__, run)) if is_added else self._decode(list(run))
            for is_added, run in groupby(tokens, self._added.__contains__)
        )


def read_tokenizer(checkpoint: Checkpoint, pattern: str | None = None) -> Tokenizer:
    """`pattern` cuts text into pieces where the files do not say how. GPT-2's by default."""
    files = checkpoint.tokenizer or checkpoint
    own_class = files.tokenizer_class()
    if own_class and not checkpoint.trusts_code:
        raise ModelError(
            f"model {checkpoint.name} ships its own tokenizer class, {own_class}, which is code "
            "that would run here. If you trust it, give --trust-remote-code or set "
            "SPEECHMILL_TRUST_REMOTE_CODE=true."
        )
    try:
        return _own(files, own_class) if own_class else _standard(files, pattern)
    except Exception as error:  # the tokenizers library raises plain Exception
        usual = "tokenizer.json" if files.has("tokenizer.json") else "vocab.json, merges.txt"
        message = f"model {files.name}: unusable tokenizer ({own_class or usual}): {error}"
        raise ModelError(message) from error


def _standard(files: Checkpoint, pattern: str | None) -> Tokenizer:
    """It is built without the added tokens, so it cannot find one in a text."""
    if files.has("tokenizer.json"):
        whole = tokenizers.Tokenizer.from_str(_text(files, "tokenizer.json"))
        plain = tokenizers.Tokenizer(whole.model)
        for part in ("normalizer", "pre_tokenizer", "decoder"):
            setattr(plain, part, getattr(whole, part))
        added = {token.content: id_ for id_, token in whole.get_added_tokens_decoder().items()}
    else:
        vocabulary, lines = files.read_json("vocab.json"), _text(files, "merges.txt").splitlines()
        merges = [
            (a, b)
            for a, b in (n.split() for n in lines if n.strip() and not n.startswith("#version"))
        ]
        if len(merges) < sum(len(t) > 1 and not _MARKER.fullmatch(t) for t in vocabulary) - _SLACK:
            raise ValueError("merges.txt is cut short")
        plain = tokenizers.Tokenizer(models.BPE(vocabulary, merges))
        steps: list[pre_tokenizers.PreTokenizer] = [
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=pattern is None)
        ]
        if pattern:
            plain.normalizer = normalizers.NFC()
            steps.insert(0, pre_tokenizers.Split(tokenizers.Regex(pattern), "isolated"))
        plain.pre_tokenizer, plain.decoder = pre_tokenizers.Sequence(steps), decoders.ByteLevel()
        listed = files.read_optional_json(TOKENIZER_CONFIG).get("added_tokens_decoder", {})
        added = {token["content"]: int(id_) for id_, token in listed.items()}
        added |= files.read_optional_json("added_tokens.json")
        if (end := plain.token_to_id("<|endoftext|>")) is not None:
            added["<|endoftext|>"] = end
    return Tokenizer(
        files.name, lambda text: plain.encode(text).ids, plain.decode, added, plain.id_to_token
    )


def _text(files: Checkpoint, name: str) -> str:
    return (files.folder / name).read_text(encoding="utf-8-sig")


def _own(files: Checkpoint, name: str) -> Tokenizer:
    from transformers.dynamic_module_utils import get_class_from_dynamic_module

    kind = get_class_from_dynamic_module(name, files.folder, local_files_only=True)
    own = kind.from_pretrained(files.folder, local_files_only=True)  # type: ignore[attr-defined]
    added = own.get_added_vocab()

    def encode(text: str) -> list[int]:
        # Nothing says how this class finds markers, so it is never shown a whole one.
        pieces = re.split(r"(?<=<)", text)
        return [token for piece in pieces for token in own.encode(piece, add_special_tokens=False)]

    def decode(tokens: list[int]) -> str:
        return str(own.decode(tokens, clean_up_tokenization_spaces=False))

    return Tokenizer(files.name, encode, decode, added, own.convert_ids_to_tokens)
