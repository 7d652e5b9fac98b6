"""Talks to a ceras-studio that the test has started."""

import http.client
import json
from urllib.parse import urlsplit


def answer_to(address, method="GET", path="/", body=None, token=True, **headers):
    """The status, the headers and the body."""
    parts = urlsplit(address)
    headers = {key.replace("_", "-"): value for key, value in headers.items()}
    if token:
        headers["X-Ceras-Token"] = parts.query.removeprefix("token=")
    connection = http.client.HTTPConnection(parts.hostname, parts.port, timeout=60)
    connection.request(method, path, body, headers)
    response = connection.getresponse()
    return response.status, response.headers, response.read()


def ask(*request, **options):
    status, _, body = answer_to(*request, **options)
    return status, body.decode()


def call(address, action, **body):
    status, text = ask(address, "POST", f"/api/{action}", json.dumps(body))
    return json.loads(text) if status == 200 else text
