"""What kubectl does with a pod, by way of the API server and the pod's kubelet."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from urllib.parse import quote, urlencode

from bootgate.core import process
from bootgate.kube.api import Api
from bootgate.kube.streams import STDERR, STDOUT, Channels, Feed


@dataclass(frozen=True)
class PodAccess:
    api: Api
    name: str
    namespace: str
    container: str

    def logs(self, *, previous: bool = False, tail: int | None = None) -> str:
        text: str = self.api.request("GET", self._path("log", previous=previous, tailLines=tail))
        return text

    def first_of_logs(self, size: int) -> str:
        text: str = self.api.request("GET", self._path("log", limitBytes=size))
        return text

    def follow_logs(self) -> Feed:
        return self.api.follow(self._path("log", follow=True))

    def run(self, command: Sequence[str], timeout: float) -> process.Result:
        channels = self.api.connect(self._path("exec", command=command, stdout=True, stderr=True))
        try:
            code = channels.exit_code(timeout)
        finally:
            channels.close()
        printed = (bytes(channels.received[stream]) for stream in (STDOUT, STDERR))
        return process.Result(shlex.join(command), code, *printed)

    def open_terminal(self, *command: str) -> Channels:
        return self.api.connect(
            self._path("exec", command=command, stdin=True, stdout=True, tty=True)
        )

    def start(self, *command: str) -> Channels:
        """With all three streams, and no terminal."""
        return self.api.connect(
            self._path("exec", command=command, stdin=True, stdout=True, stderr=True)
        )

    def attach(self) -> Channels:
        return self.api.connect(self._path("attach", stdin=True, stdout=True, stderr=True))

    def forward(self, port: int) -> Channels:
        """Channel 0 carries the data both ways, and channel 1 any error."""
        return self.api.connect(self._path("portforward", ports=port, container=None))

    def _path(self, action: str, **options: object) -> str:
        given = {"container": self.container, **options}
        query = {
            key: str(value).lower() if isinstance(value, bool) else value
            for key, value in given.items()
            if value is not None
        }
        pod = f"/api/v1/namespaces/{quote(self.namespace)}/pods/{quote(self.name)}"
        return f"{pod}/{action}?{urlencode(query, doseq=True)}"
