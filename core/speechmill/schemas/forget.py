"""A request to forget, and its answer."""

from pydantic import BaseModel, ConfigDict, Field

from speechmill.schemas.requests import Place

MAX_FORGOTTEN = 10_000


class ForgetRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    sources: list[Place] = Field(
        min_length=1,
        max_length=MAX_FORGOTTEN,
        description="Files, folders, prefixes or URLs; upload:NAME, text:NAME or sha256:HASH.",
    )
    outputs: bool = Field(default=False, description="Also delete outputs that are unchanged.")
    yes: bool = Field(default=False, description="Without it, nothing is removed.")


class Forgotten(BaseModel):
    removed: bool = Field(description="False if this is only what would be removed.")
    files: int
    sources: list[str] = Field(description="The first hundred of those files.")
    jobs: int
    transcripts: int
    uploads: int
    outputs: int
    outputs_kept: list[str] = Field(description="Edited, foreign or out of reach. At most 100.")
