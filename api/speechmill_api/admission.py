"""Hold a request to what the operator allows: models, places and webhook hosts."""

from collections.abc import Sequence

from speechmill import locations
from speechmill.access import Roots, allows_webhook
from speechmill.errors import ApiError
from speechmill.recipe import digest
from speechmill.render import RENDERERS
from speechmill.schedule_schemas import ScheduleRequest
from speechmill.schemas import BatchRequest, UploadRequest
from speechmill.settings import Settings
from speechmill.store.batches import Origin
from speechmill.store.schedules import Definition
from speechmill.store.submission import Submission

OPENAI_MODEL = "whisper-1"


class Admission:
    def __init__(self, settings: Settings, models: Sequence[str]) -> None:
        self.models = models
        self._settings = settings
        self._roots = Roots(settings.allowed_roots)

    def submission(
        self, request: UploadRequest | BatchRequest, key: str | None, *content: object
    ) -> Submission:
        """`content` stands for what the request brought besides its fields."""
        if request.webhook_url:
            self._check_webhook(request.webhook_url)
        given = request.model_dump(mode="json", exclude_defaults=True)
        return Submission(
            model=self.model(request.options.model),
            options=request.options.decoding(),
            priority=request.priority,
            roots=self._settings.allowed_roots,
            metadata=request.metadata or None,
            webhook_url=request.webhook_url,
            request_key=digest(key) if key else None,
            request_digest=digest(given, *content) if key else None,
        )

    def origin(self, request: BatchRequest, prefix: str = "") -> Origin:
        def place(text: str | None, name: str) -> str | None:
            return text and self.place(text, prefix + name, may_be_web=name == "manifest")

        return Origin(
            source=place(request.source, "source"),
            manifest=place(request.manifest, "manifest"),
            output=place(request.output, "output"),
            formats=[name for name in RENDERERS if name in ("json", *request.options.formats)],
            patterns=[request.include, request.exclude],
        )

    def schedule(self, request: ScheduleRequest) -> Definition:
        origin = self.origin(request.batch, "batch.")
        model = self.submission(request.batch, None).model
        return Definition(request, origin, model if model == request.batch.options.model else None)

    def model(self, name: str | None) -> str:
        if name in (None, "", OPENAI_MODEL):
            return self.models[0]
        if name not in self.models:
            message = f"the model {name!r} is not offered here; use {', '.join(self.models)}"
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
