"""Settings, from the environment or a `.env` file, with the prefix SPEECHMILL_."""

import base64
import os
from pathlib import Path
from typing import Annotated

from platformdirs import user_data_path
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from speechmill import locations

AUTO = "auto"  # the best recogniser for each passage's language
PIPER = "piper"  # all of Piper's voices, as one model
KOKORO = "kokoro"


def model_name(model: str) -> str:
    """One spelling for a folder, also on a machine that does not have it."""
    if model.lower() in (AUTO, PIPER):
        return model.lower()
    if model.startswith(("/", ".", "~")) or Path(model).exists():
        return os.path.abspath(os.path.expanduser(model))  # noqa: PTH100, PTH111
    return KOKORO if model.lower() == KOKORO else model


def _split(value: str | list[str]) -> list[str]:
    items = value.split(",") if isinstance(value, str) else value
    return [item.strip() for item in items if item.strip()]


CommaList = Annotated[list[str], NoDecode, BeforeValidator(_split)]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="SPEECHMILL_",
        env_file=".env",
        env_file_encoding="utf-8-sig",
        env_ignore_empty=True,
        extra="ignore",  # a .env file also holds other programs' settings
        frozen=True,
    )

    home: Path = Field(default_factory=lambda: user_data_path("speechmill"))
    database_url: str | None = None
    broker_url: str | None = None
    storage_url: str | None = None
    s3_requester_pays: bool = False
    s3_unsigned: bool = False

    model: str | None = None
    models: CommaList = []
    speech_model: str | None = None
    speech_models: CommaList = []
    tokenizer: str | None = None
    aligner: str | None = None
    speaker_model: str | None = None
    trust_remote_code: bool = False
    device: str = "auto"
    precision: str = "auto"
    slots: int | None = Field(default=None, ge=1, le=1024)
    feeders: int | None = Field(default=None, ge=0, le=256)

    lease_seconds: float = Field(default=60, ge=1, le=86_400)
    # The default is longer than any one step of the largest model on a slow processor.
    stall_seconds: float = Field(default=600, ge=1, le=86_400)
    max_tries: int = Field(default=6, ge=1, le=20)
    retention_days: float | None = Field(default=None, gt=0, le=36_500)

    allowed_roots: CommaList = []
    api_keys: CommaList = []
    key_requests_per_minute: int = Field(default=30_000, ge=1)
    key_open_jobs: int = Field(default=100_000, ge=1)
    audit_days: float = Field(default=400, gt=0, le=36_500)
    webhook_hosts: CommaList = []
    webhook_secrets: CommaList = Field(default=[], validate_default=True)
    max_audio_hours: float = Field(default=100, gt=0, le=100_000)
    max_upload_gb: float = Field(default=10, gt=0, le=80)
    max_manifest_rows: int = Field(default=10_000_000, ge=1)

    server_url: str = "http://127.0.0.1:8000"
    api_key: str | None = None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("device", "precision")
    @classmethod
    def _lower_case(cls, value: str) -> str:
        return value.strip().lower()

    @field_validator("broker_url")
    @classmethod
    def _redis(cls, url: str | None) -> str | None:
        if url is None or url.startswith("memory://"):
            return None
        if not url.startswith(("redis://", "rediss://")):
            raise ValueError("must begin with redis:// or rediss://")
        return url

    @field_validator("storage_url")
    @classmethod
    def _writable_place(cls, url: str | None) -> str | None:
        if url and locations.is_web(url := locations.parse(url)):
            raise ValueError("must be a folder or s3://bucket/prefix")
        return url

    @field_validator("allowed_roots")
    @classmethod
    def _places(cls, roots: list[str]) -> list[str]:
        return list(map(locations.parse, roots))

    @field_validator("webhook_secrets")
    @classmethod
    def _standard_secrets(cls, secrets: list[str], info: ValidationInfo) -> list[str]:
        if info.data.get("webhook_hosts") and not secrets:
            raise ValueError("is needed with SPEECHMILL_WEBHOOK_HOSTS, to sign the webhooks")
        for secret in secrets:
            if len(base64.b64decode(secret.removeprefix("whsec_"), validate=True)) < 24:
                raise ValueError("each must be whsec_ and at least 24 random bytes in base64")
        return secrets

    @property
    def recognizers(self) -> list[str]:
        """Those that the settings name, or else auto. The first is the default."""
        names = [self.model or next(iter(self.models), AUTO), *self.models]
        return list(dict.fromkeys(map(model_name, names)))

    @property
    def synthesizers(self) -> list[str]:
        """The speech models that are offered. The first is the default."""
        names = [self.speech_model or next(iter(self.speech_models), PIPER), *self.speech_models]
        return list(dict.fromkeys(map(model_name, names)))

    @property
    def named_kinds(self) -> list[str]:
        """The kinds of job whose default model is the user's choice, and not this release's."""
        named = {
            "transcribe": self.recognizers[0] != AUTO,
            "synthesize": self.speech_model or self.speech_models,
        }
        return [kind for kind, models in named.items() if models]

    @property
    def storage_root(self) -> str:
        return self.storage_url or self.home.as_uri()

    @property
    def max_upload_bytes(self) -> int:
        return round(self.max_upload_gb * 1e9)
