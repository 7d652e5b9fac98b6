"""What the studio's server refuses, and what it leaves behind."""

import os
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from cases import CASES
from judge import opt
from networks import small_cnn
from studio import STUDIO, serving
from studio_client import answer_to, ask, call


def test_guards():
    Path("scratch").mkdir()
    with serving(small_cnn(), env={**os.environ, "TMPDIR": os.path.abspath("scratch")}) as address:
        port = urlsplit(address).port
        listeners = [line.split()[1] for line in Path("/proc/net/tcp").read_text().splitlines()]
        assert {a for a in listeners if a.endswith(f":{port:04X}")} == {f"0100007F:{port:04X}"}
        assert ask(address, Origin=f"http://127.0.0.1:{port}")[0] == 200
        for path in ("/", "/?token=", "/?token=" + "0" * 32, "/api/file?id=0"):
            assert ask(address, path=path, token=False)[0] == 403
        assert ask(address, "POST", "/api/state", "{}", token=False)[0] == 403
        for host in (f"example.org:{port}", f"localhost.example.org:{port}", "127.0.0.1:1@x"):
            assert ask(address, Host=host)[0] == 403
        for origin in ("http://example.org", "null", f"http://127.0.0.1:{port + 1}"):
            assert ask(address, Origin=origin)[0] == 403

        for path in ("/in.onnx", "/../in.onnx", quote(os.path.abspath("in.onnx"))):
            assert ask(address, path=path)[0] == 404
        assert ask(address, path="/api/file?id=in.onnx")[0] == 400
        for name in ("../x", "/x", "..", "", "a%00b"):
            assert "plain file name" in ask(address, "PUT", f"/api/upload?name={name}", "x")[1]
        assert ask(address, "PUT", "/api/upload?name=x", Content_Length=str(2**31 + 1))[0] == 413
        assert ask(address, "POST", "/api/state", Content_Length=str(2**23))[0] == 413
        assert ask(address, "PUT", "/api/upload?name=x", Transfer_Encoding="chunked")[0] == 411
        assert "plain file name" in call(address, "open", files=[os.path.abspath("in.onnx")])
        for kind, name in (("rules", "in.onnx"), ("library", "in.onnx"), ("pass", "dot=x")):
            steps = [{"kind": kind, "name": name}]
            assert "there is no step" in call(address, "run", steps=steps, shapes=[])
        assert call(address, "state")["view"]["title"] == "in.onnx"

        assert "cannot listen" in opt("--port", port, "--no-browser", program=STUDIO, code=1)
        with serving() as other:
            assert urlsplit(other).query != urlsplit(address).query
    assert list(Path("scratch").iterdir()) == []


def test_head_and_ranges():
    with serving(small_cnn()) as address:
        run = call(address, "run", steps=[], shapes=[], verify=0)["run"]
        (file,) = call(address, "export", format="onnx", run=run)["files"]
        for path in ("/", f"/api/file?id={file['id']}"):
            whole = answer_to(address, path=path)[2]
            size = len(whole)
            for extra in ({}, {"Range": "bytes=1-2"}):
                status, headers, _ = answer_to(address, "HEAD", path, **extra)
                assert (status, headers["Content-Length"]) == (200, str(size))
            assert ask(address, "HEAD", path, token=False)[0] == 403

            parts = {"0-0": (0, 1), "5-": (5, size), "-7": (size - 7, size)}
            parts |= {f"9-{size}": (9, size), f"9-{2**62}": (9, size), f"-{size + 5}": (0, size)}
            for asked, (first, end) in parts.items():
                status, headers, body = answer_to(address, path=path, Range=f"bytes={asked}")
                assert (status, body) == (206, whole[first:end])
                assert headers["Content-Range"] == f"bytes {first}-{end - 1}/{size}"
            for asked in (f"{size}-", f"{size + 1}-{size + 9}", "-0"):
                status, headers, _ = answer_to(address, path=path, Range=f"bytes={asked}")
                assert (status, headers["Content-Range"]) == (416, f"bytes */{size}")
            assert answer_to(address, path=path, Range=f"bytes=0-1,{size}-")[::2] == (200, whole)

        far = {"Range": "bytes=99999999-"}
        assert ask(address, token=False, **far) == ask(address, token=False)
        assert ask(address, path="/api/file?id=x", **far) == (400, "this download has expired")
        assert ask(address, "POST", "/api/progress", "{}", **far)[0] == 200


def test_long_name_in_a_refusal():
    with serving(small_cnn()) as address:
        text = call(address, "run", steps=[{"kind": "pass", "name": "x" * 200_000}], shapes=[])
    assert "there is no step" in text and len(text) < 1000


def test_a_draft_matches_the_layers_that_it_came_from(tmp_path):
    drafts = 0
    with serving() as address:
        for case in CASES[::4]:
            ask(address, "PUT", "/api/upload?name=in.onnx", case.write(tmp_path).read_bytes())
            graph = call(address, "open", files=["in.onnx"])["view"]["before"]
            for start, end, *_ in graph["arrows"][:6]:
                pair = [graph["boxes"][i] for i in (start, end)]
                names = {box["name"] for box in pair if box["kind"] == "layer"}
                draft = call(address, "draft", side="before", layers=list(names))
                if isinstance(draft, str):
                    assert any(word in draft for word in ("also", "several", "select")), draft
                    continue
                verdict = call(address, "check", side="before", text=draft["text"])
                assert verdict["rules"][0]["matches"], (case.name, draft, verdict)
                drafts += 1
    assert drafts > 50


def test_opens_the_browser_with_no_token_on_its_command_line(page):
    Path("xdg-open").write_text('#!/bin/sh\necho "$1" > opened\n')
    Path("xdg-open").chmod(0o755)
    os.mkfifo("opened")
    environment = {**os.environ, "PATH": f"{os.getcwd()}:{os.environ['PATH']}"}
    with serving(browser=True, env=environment) as address:
        opened = Path(Path("opened").read_text().strip())
        assert address.split("=")[1] not in str(opened)
        assert opened.parent.stat().st_mode & 0o077 == 0
        page.goto(opened.as_uri())
        page.wait_for_url(address.split("?")[0] + "*")
        assert page.get_by_role("button", name="Run", exact=True).count() == 1


@pytest.mark.parametrize("arguments", [["--html", "r.html", "-o", "out.json"], ["--no-browser"]])
def test_without_graphviz(arguments):
    program = {"program": STUDIO} if "--no-browser" in arguments else {}
    text = opt(small_cnn(), *arguments, code=1, env={**os.environ, "PATH": "."}, **program)
    assert "apt install graphviz" in text
    assert [file.name for file in Path().iterdir()] == ["in.onnx"]
