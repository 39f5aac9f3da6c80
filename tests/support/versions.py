"""Real git repositories, wheels and a loopback package index, made on the spot."""

import base64
import hashlib
import html
import io
import json
import os
import re
import subprocess
import threading
import zipfile
from datetime import datetime, timedelta, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from packaging.utils import canonicalize_name

START = datetime(2024, 11, 1, tzinfo=timezone.utc)
INDEX_VARIABLES = re.compile(r"(UV|PIP)_.*(INDEX|FIND_LINKS|OFFLINE|CONFIG|HOST).*")


def pyproject(name, version="1.0", requires=()):
    return f"[project]\nname = {json.dumps(name)}\nversion = {json.dumps(version)}\ndependencies = {list(requires)!r}\n"


class GitRepo:
    """``repo.commit("subject", {"path": "text", "gone": None})`` returns the hash. Each commit is an hour later."""

    def __init__(self, path, start=START):
        self.path, self.now = Path(path), start
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def __str__(self):
        return str(self.path)

    def git(self, *words, stdin=None):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@example.invalid"}
            env[f"GIT_{role}_DATE"] = self.now.isoformat()
        done = subprocess.run(["git", *words], cwd=self.path, env=env, input=stdin, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr + done.stdout
        return done.stdout.strip()

    def commit(self, subject, files=None, tag=None):
        for name, text in (files or {}).items():
            path = self.path / name
            if text is None:
                path.unlink()
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text, encoding="utf-8")
        self.now += timedelta(hours=1)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        if tag:
            self.git("tag", "-a", "-m", tag, tag)
        return self.git("rev-parse", "HEAD")

    def branch(self, name, at="HEAD"):
        self.git("switch", "-q", "-c", name, at)

    def switch(self, name):
        self.git("switch", "-q", name)

    def merge(self, *branches, subject=None, files=None, tag=None):
        """A true merge commit, into which ``files`` are slipped."""
        self.git("merge", "-q", "--no-ff", "--no-commit", *branches)
        return self.commit(subject or f"Merge {' and '.join(branches)}", files, tag)


def wheel(name, version, files=None, requires=(), requires_python=None, headers=()):
    """The file name and bytes of a pure wheel. By default it holds one module with a ``__version__``."""
    module = canonicalize_name(name).replace("-", "_")
    info = f"{module}-{version}.dist-info"
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}", *headers]
    metadata += [f"Requires-Dist: {line}" for line in requires]
    metadata += [f"Requires-Python: {requires_python}"] if requires_python else []
    members = dict(files or {f"{module}/__init__.py": f"__version__ = {version!r}\n"})
    members[f"{info}/METADATA"] = "\n".join(metadata) + "\n"
    members[f"{info}/WHEEL"] = "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
    rows = [f"{name},,{len(text.encode() if isinstance(text, str) else text)}\n" for name, text in members.items()]
    members[f"{info}/RECORD"] = "".join(rows) + f"{info}/RECORD,,\n"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as opened:
        for member, text in members.items():
            opened.writestr(zipfile.ZipInfo(member), text)
    return f"{module}-{version}-py3-none-any.whl", archive.getvalue()


class LocalIndex:
    """A simple-API index on loopback: ``with LocalIndex() as index: index.add("tiny", "1.0"); index.use(monkeypatch)``.

    ``requests`` lists the paths asked for. ``fault`` may be set to a function of the path that returns None (answer
    as usual), an HTTP status, "hang", "drop" (close the connection) or "garbage".
    """

    def __init__(self, form="json", dates=True, password=None):
        self.form, self.dates, self.password = form, dates, password
        self.projects, self.files, self.requests = {}, {}, []
        self.fault = lambda path: None
        self.closed = threading.Event()
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.index = self
        user = f"user:{password}@" if password else ""
        self.url = f"http://{user}127.0.0.1:{self.server.server_port}/simple"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.close()

    def close(self):
        self.closed.set()
        self.server.shutdown()
        self.server.server_close()

    def add(self, name, version, files=None, *, date=None, yanked=False, requires_python=None, **more):
        """Publish a wheel (see ``wheel``), by default a day after the project's last."""
        filename, data = wheel(name, version, files, requires_python=requires_python, **more)
        listed = self.projects.setdefault(canonicalize_name(name), [])
        self.files[filename] = data
        entry = {
            "filename": filename,
            "url": f"../../files/{filename}",
            "hashes": {"sha256": hashlib.sha256(data).hexdigest()},
            "requires-python": requires_python,
            "yanked": yanked,
            "size": len(data),
        }
        if self.dates:
            entry["upload-time"] = f"{date or START + timedelta(days=len(listed)):%Y-%m-%dT%H:%M:%SZ}"
        listed.append(entry)

    def variables(self, extra=False):
        """Make this the only index or, with ``extra``, put it before the user's own (which has torch)."""
        if extra:
            return {"UV_INDEX": self.url}
        return {"UV_DEFAULT_INDEX": self.url, "UV_NO_CONFIG": "1", "PIP_CONFIG_FILE": os.devnull}

    def use(self, monkeypatch, extra=False):
        """For this process and its children."""
        if not extra:
            forget_indexes(monkeypatch)
        for name, value in self.variables(extra).items():
            monkeypatch.setenv(name, value)
        return self

    def page(self, name):
        listed = self.projects[name]
        if self.form == "json":
            body = json.dumps({"meta": {"api-version": "1.1"}, "name": name, "files": listed})
            return "application/vnd.pypi.simple.v1+json", body.encode()
        links = []
        for entry in listed:
            keys = [key for key in ("requires-python", "yanked", "upload-time") if entry.get(key)]
            attributes = "".join(f' data-{key}="{html.escape(str(entry[key]))}"' for key in keys)
            links.append(f'<a href="{entry["url"]}"{attributes}>{entry["filename"]}</a>')
        return "text/html", f"<!DOCTYPE html><html><body>{''.join(links)}</body></html>".encode()


def forget_indexes(monkeypatch):
    for name in list(filter(INDEX_VARIABLES.fullmatch, os.environ)):
        monkeypatch.delenv(name)


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server.index
        index.requests.append(self.path)
        fault = index.fault(self.path)
        kind, _, name = self.path.strip("/").partition("/")
        signed = "Basic " + base64.b64encode(f"user:{index.password}".encode()).decode()
        if fault == "hang":
            index.closed.wait(120)
        elif fault == "drop":
            self.close_connection = True
        elif fault == "garbage":
            self.answer(200, "application/vnd.pypi.simple.v1+json", b'{"files": [')
        elif fault:
            self.answer(fault)
        elif index.password and self.headers.get("Authorization") != signed:
            self.answer(401)
        elif kind == "simple" and name in index.projects:
            self.answer(200, *index.page(name))
        elif kind == "files" and name in index.files:
            self.answer(200, "application/octet-stream", index.files[name])
        else:
            self.answer(404)

    do_HEAD = do_GET

    def answer(self, status, kind="text/plain", body=b""):
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *args):
        pass
