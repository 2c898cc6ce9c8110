"""Find a model, its tokenizer and its aligner, wherever the operator keeps them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from speechmill.settings import Settings
from speechmill_models import sources
from speechmill_models.checkpoint import MODEL_FILES, TOKENIZER_FILES, Checkpoint
from speechmill_models.families import family_of
from speechmill_models.qwen3_asr.aligner import Aligner
from speechmill_worker.models.bucket import BucketCache
from speechmill_worker.models.setup import Setup


class _NotHereError(Exception):
    pass


@dataclass(frozen=True)
class Shelf:
    settings: Settings
    tell: Callable[[str], None] = lambda _line: None
    may_download: bool = True

    def setup(self, name: str, *, with_tokenizer: bool = True, with_aligner: bool = True) -> Setup:
        checkpoint = self.checkpoint(name, with_tokenizer=with_tokenizer).complete()
        family = family_of(checkpoint)
        if family.traits.has_times or not (with_aligner and self.settings.aligner):
            return Setup(checkpoint, family)
        timing = self.checkpoint(self.settings.aligner, with_tokenizer=False).complete()
        return Setup(checkpoint, family, Aligner(timing))

    def setup_if_here(self, name: str, *, with_aligner: bool) -> Setup | None:
        try:
            return replace(self, may_download=False).setup(name, with_aligner=with_aligner)
        except _NotHereError:
            return None

    def checkpoint_if_here(self, name: str) -> Checkpoint | None:
        try:
            return replace(self, may_download=False).checkpoint(name, with_tokenizer=False)
        except _NotHereError:
            return None

    def checkpoint(self, name: str, *, with_tokenizer: bool) -> Checkpoint:
        """It may lack files."""
        if with_tokenizer and (other := self.settings.tokenizer):
            words = self._find(other, Checkpoint.missing_tokenizer_files, TOKENIZER_FILES)
            found = self._find(name, lambda c: c.with_tokenizer(words).missing_files(), MODEL_FILES)
            found = found.with_tokenizer(words)
        else:
            found = self._find(name, Checkpoint.missing_files, MODEL_FILES)
        return replace(found, trusts_code=self.settings.trust_remote_code)

    def _find(self, name: str, lack: sources.Lack, patterns: list[str]) -> Checkpoint:
        if name.lower().startswith("s3://"):
            cache = BucketCache(name, patterns, lack, self.settings.home / "models")
            found = cache.fetch(self.tell) if self.may_download else cache.last()
        elif not (found := sources.find_local(name, lack)) and self.may_download:
            self.tell(f"Downloading {name}")
            found = sources.download(name, patterns)
        if found is None:
            raise _NotHereError
        return found
