"""What the API server's refusals are raised as."""

from bootgate.core.errors import ClusterError
from bootgate.core.failure import Failure


class ApiError(ClusterError):
    """The API server refused a call; with status 0, it did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message, failure=Failure(status=status, seen=message))
        self.status = status
