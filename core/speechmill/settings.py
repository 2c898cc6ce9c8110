"""Settings, from the environment or a `.env` file, with the prefix SPEECHMILL_."""

from pathlib import Path

from platformdirs import user_data_path
from pydantic import Field, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

CPU_MODEL = "openai/whisper-small"
GPU_MODEL = "openai/whisper-large-v3-turbo"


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
    storage_url: str | None = None
    model: str | None = None
    device: str = "auto"
    precision: str = "auto"
    slots: int | None = Field(default=None, ge=1, le=1024)
    lease_seconds: float = Field(default=60, ge=1, le=86_400)
    max_audio_hours: float = Field(default=100, gt=0)

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().resolve()

    @field_validator("device", "precision")
    @classmethod
    def _lower_case(cls, value: str) -> str:
        return value.strip().lower()

    @field_validator("storage_url")
    @classmethod
    def _folder(cls, url: str | None) -> str | None:
        if url and "://" in url:
            raise ValueError("must be a folder; object storage is not supported yet")
        return url

    @property
    def storage_folder(self) -> Path:
        return Path(self.storage_url).expanduser().resolve() if self.storage_url else self.home
