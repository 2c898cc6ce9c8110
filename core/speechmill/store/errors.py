"""What the store refuses. The API gives each its status."""


class StoreError(Exception):
    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.message = message


class NotFoundError(StoreError):
    def __init__(self, kind: str, identifier: str) -> None:
        super().__init__("not_found", f"there is no {kind} {identifier}")


class ConflictError(StoreError):
    """The job or batch is there, but cannot be changed like this."""


class RequestKeyError(StoreError):
    """The key was used before, for another request."""

    def __init__(self, message: str) -> None:
        super().__init__("idempotency_conflict", message)
