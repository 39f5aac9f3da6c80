"""A Hub on loopback. Like the real one, it sends large files on to another host."""

import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from bisect_vram.support import cache, index_settings, uv

COMMIT = "c0ffee" + "0" * 34


def client(*requirements):
    """An environment with those packages, which is kept for later test runs."""

    def build(folder):
        uv.run("venv", "--no-project", "--python=3.11", folder / "venv")
        uv.run("pip", "install", f"--python={folder / 'venv'}", *index_settings.settings().uv_args(), *requirements)

    folder = cache.root() / "test-environments" / cache.digest(*requirements)
    folder.parent.mkdir(parents=True, exist_ok=True)
    return cache.build_once(folder, build) / "venv"


def safetensors(tensors):
    """From names to (dtype, shape, bytes)."""
    header, body = {"__metadata__": {"format": "pt"}}, b""
    for name, (dtype, shape, data) in tensors.items():
        header[name] = {"dtype": dtype, "shape": shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


class LocalHub:
    def __init__(self):
        self.repos, self.tokens, self.requests = {}, {}, []
        self.sent, self.ranges, self.down, self.mirror = 0, True, False, False
        self.commit, self.earlier = COMMIT, {}  # that of every ``main``, and the repositories at earlier ones
        self.xet = False  # whether large files are Xet's
        self.before_answering = lambda method, path: None
        self.refusals = []  # a status and headers for each of the next requests for a range
        self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), _Handler) for _ in range(2)]
        self.url = f"http://127.0.0.1:{self.servers[0].server_port}"
        self.storage = f"http://127.0.0.1:{self.servers[1].server_port}"
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()

    def push(self, repo, files):
        self.earlier[self.commit] = dict(self.repos)
        self.repos[repo], self.commit = self.repos[repo] | files, hashlib.sha1(self.commit.encode()).hexdigest()

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, path = self.server.hub, self.path.partition("?")[0]
        hub.requests.append((self.command, path, self.headers.get("Authorization")))
        hub.before_answering(self.command, path)
        match = re.fullmatch(
            r"(/api/models|/api/datasets|/storage)?(?:/datasets)?/([\w-]+/[\w-]+)"
            r"(?:/(resolve|revision|tree)/(\w+)(?:/(.+))?)?",
            path,
        )
        if hub.refusals and "Range" in self.headers:
            return self.answer(*hub.refusals.pop(0))
        if hub.down:
            return self.answer(503)
        if not match or match[2] not in hub.repos:
            return self.answer(401, {"X-Error-Code": "RepoNotFound"})
        area, repo, verb, revision, name = match.groups()
        commit = revision if revision in hub.earlier else hub.commit
        files = hub.earlier.get(commit, hub.repos)[repo]
        if area != "/storage" and repo in hub.tokens and self.headers["Authorization"] != f"Bearer {hub.tokens[repo]}":
            return self.answer(401, {"X-Error-Code": "GatedRepo"})
        if area in ("/api/models", "/api/datasets"):
            tree = [
                {"type": "file", "path": n, "size": len(d), "oid": hashlib.sha1(d).hexdigest()}
                for n, d in files.items()
            ]
            info = {"id": repo, "sha": commit, "siblings": [{"rfilename": name} for name in files]}
            return self.answer(200, body=json.dumps(tree if verb == "tree" else info).encode())
        if name not in files:
            return self.answer(404, {} if hub.mirror else {"X-Error-Code": "EntryNotFound", "X-Repo-Commit": commit})
        data = files[name]
        headers = {"X-Repo-Commit": commit, "ETag": f'"{hashlib.sha256(data).hexdigest()}"'}
        if name.endswith(".safetensors") and not area:
            linked = {"X-Linked-Size": len(data), "X-Linked-Etag": headers["ETag"]}
            if hub.xet:
                linked |= {"X-Xet-Hash": hashlib.sha256(data).hexdigest(), "X-Xet-Refresh-Route": f"{hub.url}/xet"}
                if "xet-fileinfo" in self.headers.get("Accept", ""):
                    return self.answer(200, headers | linked)
            return self.answer(
                302, headers | linked | {"Location": f"{hub.storage}/storage/{repo}/resolve/{commit}/{name}"}
            )
        if hub.ranges and (span := re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))):
            headers["Content-Range"] = f"bytes {span[1]}-{span[2]}/{len(data)}"
            return self.answer(206, headers, data[int(span[1]) : int(span[2]) + 1])
        return self.answer(200, headers, data)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def answer(self, status, headers=(), body=b""):
        self.send_response(status)
        for name, value in {**dict(headers), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.server.hub.sent += len(body)
            try:
                self.wfile.write(body)
            except OSError:
                self.close_connection = True  # The client only wanted the headers.

    def log_message(self, *args):
        pass
