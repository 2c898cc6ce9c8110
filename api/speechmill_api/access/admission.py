"""Hold a request to what the operator allows: models, places and webhook hosts."""

from collections.abc import Sequence

from speechmill import locations
from speechmill.errors import ApiError, JobError
from speechmill.outputs.policy import OPENAI_MODELS, OPENAI_SPEECH_MODELS, Policy
from speechmill.places.access import Roots, allows_webhook
from speechmill.places.places import Places
from speechmill.schemas.requests import (
    BatchRequest,
    JobRequest,
    SpeechJobOptions,
    UploadRequest,
    output_formats,
)
from speechmill.schemas.schedules import ScheduleRequest
from speechmill.settings import Settings
from speechmill.store.batches.control import Origin
from speechmill.store.batches.entries import Entry, text_fields
from speechmill.store.batches.schedules import Definition
from speechmill.store.batches.submission import Submission
from speechmill.transcript.options import Kind, SpeechOptions, digest, is_place
from speechmill_api.access.callers import Caller

_TITLE_CHARACTERS = 60


class Admission:
    def __init__(self, settings: Settings, models: Sequence[str]) -> None:
        self.models = models
        self.synthesizers = settings.synthesizers
        self._settings = settings
        self._roots = Roots(settings.allowed_roots)

    def submission(
        self,
        request: UploadRequest | BatchRequest,
        key: str | None,
        *content: object,
        caller: Caller | None = None,
    ) -> Submission:
        """`content` stands for what the request brought besides its fields."""
        if request.webhook_url:
            self._check_webhook(request.webhook_url)
        options = request.options
        if isinstance(options, SpeechOptions) and options.voice and is_place(options.voice):
            self.place(options.voice, "options.voice")
        given = request.model_dump(mode="json", exclude_defaults=True)
        owner, policy = caller and caller.owner, Policy.of(options, self._settings.named_kinds)
        return Submission(
            model=self.model(options.model, request.kind),
            options=options.decoding(),
            priority=request.priority,
            roots=self._settings.allowed_roots,
            metadata=request.metadata or None,
            webhook_url=request.webhook_url,
            request_key=(digest(key, owner) if owner else digest(key)) if key else None,
            request_digest=digest(given, *content) if key else None,
            key_id=caller.key_id if caller else None,
            policy=policy.model_copy(update={"is_private": bool(owner)}),
        )

    def entry(self, request: JobRequest, job_id: str) -> Entry:
        chosen = audio_format(request)
        if request.text is None:
            return Entry(self.place(request.source or "", "source"), job_id, audio_format=chosen)
        title = " ".join(request.text.split(maxsplit=_TITLE_CHARACTERS))[:_TITLE_CHARACTERS]
        source = locations.of_text(title.replace("/", " ").strip(), request.text)
        return Entry(source, job_id, audio_format=chosen, **text_fields(request.text))

    def origin(self, request: BatchRequest, prefix: str = "") -> Origin:
        def place(text: str | None, name: str) -> str | None:
            return text and self.place(text, prefix + name, may_be_web=name == "manifest")

        return Origin(
            source=place(request.source, "source"),
            manifest=place(request.manifest, "manifest"),
            output=place(request.output, "output"),
            formats=output_formats(request.options),
            patterns=[request.include, request.exclude],
        )

    def schedule(self, request: ScheduleRequest) -> Definition:
        origin = self.origin(request.batch, "batch.")
        model = self.submission(request.batch, None).model
        return Definition(request, origin, model if model == request.batch.options.model else None)

    def model(self, name: str | None, kind: Kind) -> str:
        is_speech = kind == "synthesize"
        offered = self.synthesizers if is_speech else self.models
        if not name or name in (OPENAI_SPEECH_MODELS if is_speech else OPENAI_MODELS):
            return offered[0]
        if name not in offered:
            message = f"the model {name!r} is not offered here to {kind}; use {', '.join(offered)}"
            raise ApiError(400, "model_not_found", message, "model")
        return name

    def place(self, text: str, param: str, *, may_be_web: bool = True) -> str:
        try:
            if not text.startswith("/") and not locations.has_scheme(text):
                raise ValueError(f"{text!r} is neither an absolute path on the server nor a URL")
            if locations.is_web(uri := locations.parse(text)) and not may_be_web:
                raise ValueError("it must be a folder or s3://bucket/prefix")
        except ValueError as error:
            raise ApiError(400, "invalid_request", f"{param}: {error}", param) from error
        if not self._roots.allows(uri):
            message = f"{param}: {locations.display(uri)} is not under SPEECHMILL_ALLOWED_ROOTS"
            raise ApiError(403, "not_allowed", message, param)
        return uri

    def _check_webhook(self, url: str) -> None:
        if not allows_webhook(url, self._settings.webhook_hosts):
            message = "webhook_url must be an http(s):// URL of a host in SPEECHMILL_WEBHOOK_HOSTS"
            raise ApiError(403, "not_allowed", message, "webhook_url")


def check_places(places: Places, origin: Origin, prefix: str = "") -> None:
    """As this server sees them now. A program may well name a source that is still to come."""
    for name in ("source", "manifest", "output"):
        try:
            if uri := getattr(origin, name):
                (places.check_writable if name == "output" else places.check_there)(uri)
        except JobError as error:
            message = f"{prefix}{name}: {error.message}"
            raise ApiError(400, "invalid_request", message, prefix + name) from error


def audio_format(request: UploadRequest) -> str | None:
    return request.options.format if isinstance(request.options, SpeechJobOptions) else None
