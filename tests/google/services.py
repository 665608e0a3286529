"""Serves a function as Cloud Run does: behind a proxy that restarts it after a crash."""

import json
import re
import threading
from dataclasses import dataclass

from tests.google.emulators import ServerProcess
from tests.support.fakes.loopback import HOST, LoopbackServer, forward_request


@dataclass
class Delivery:
    message_id: str | None
    status: int | None = None


class FunctionService(LoopbackServer):
    def __init__(self, python, target, source_directory, env, log_path):
        super().__init__(self._handle_request)
        arguments = [python, "-X", "importtime", "-m", "functions_framework", f"--target={target}"]
        self.server = ServerProcess(
            [*arguments, f"--host={HOST}", "--port={port}"], log_path, env, source_directory
        )
        self.deliveries = []
        self._lock = threading.Lock()

    def __exit__(self, *_):
        super().__exit__()
        with self._lock:
            self.server.kill()
            self.server = None

    def kill(self):
        with self._lock:
            self.server.kill()

    @property
    def imported_modules(self):
        """The modules that the function has imported, from its `-X importtime` output."""
        return set(re.findall(r"\| +([\w.]+)$", self.server.stderr_path.read_text(), re.MULTILINE))

    def _handle_request(self, request):
        match = re.search(rb'"messageId": ?("\w+")', request.body)
        self.deliveries.append(delivery := Delivery(match and json.loads(match[1])))
        with self._lock:
            if self.server is None:
                return None
            if self.server.process.poll() is not None:
                self.server.start()
            port = self.server.wait_until_ready().port
        response = forward_request(request, port)
        delivery.status = response[0]
        return response
