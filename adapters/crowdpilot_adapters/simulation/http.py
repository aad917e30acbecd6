"""What the loopback servers that stand in for real markets have in common."""

import re
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler
from typing import Any


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def read_body(self, most_bytes: int) -> bytes | None:
        """None if the request has been refused, or its client has gone."""
        declared = self.headers.get("Content-Length", "0")
        if not re.fullmatch("[0-9]{1,9}", declared) or int(declared) > most_bytes:
            self.send_error(HTTPStatus.BAD_REQUEST, "Content-Length is invalid or too large")
            return None
        body = self.rfile.read(int(declared))
        if len(body) < int(declared):
            self.close_connection = True
            return None
        return body

    def log_message(self, format: str, *args: Any) -> None:
        """A line per request would bury everything else."""
