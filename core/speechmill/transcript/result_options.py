"""All that decides the result of transcribing or speaking a source, apart from the source."""

from pydantic import BaseModel, ConfigDict

from speechmill.transcript.options import AnyOptions, Options, digest


class ResultOptions(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    revision: str
    precision: str = "auto"  # as it was asked for, so that a result serves on any device
    options: AnyOptions = Options()
    listener: str = ""  # the recogniser that verifies speech

    def with_words(self) -> "ResultOptions":
        return self.model_copy(update={"options": self.options.model_copy(update={"words": True})})

    def content_key(self, sha256: str) -> str:
        # Defaults are left out, so that adding an option does not orphan the stored results.
        return digest("", sha256, self.model_dump(exclude_defaults=True))
