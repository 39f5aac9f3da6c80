"""Results made by hand, for the tests of reports."""

import hashlib
import io
import itertools
import json
import re
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, urlsplit

import msgspec
from msgspec.structs import replace
from rich.console import Console

from bisect_vram import report
from bisect_vram.commands.matrix.regressions import Tracked
from bisect_vram.commands.matrix.summary import conclude
from bisect_vram.report.publish import terminal
from bisect_vram.results.cause import Advice, Cause, Holder, Hunk, Link, OutOfMemory, Segment, Site
from bisect_vram.results.matrix import Axis, Cell, Figure, Grid, HistoryEntry, MatrixInfo, Pick, Regression
from bisect_vram.results.result import Change, Commit, DeviceInfo, Mark, Note, Point, ReproInfo, Result, Scan
from bisect_vram.support.sizes import GIB, MIB

DEVICE = DeviceInfo(kind="virtual", name="a100", capacity=40 * GIB, capability="8.0")
LEAK = 6_115_435_008


def sha(number):
    return hashlib.sha1(str(number).encode()).hexdigest()


def point(label, residual=0, peak=8 * GIB, **fields):
    ran = {
        "status": "ok",
        "used_device": True,
        "metrics": {"peak": peak, "reserved": peak + GIB, "residual": residual, "allocated@loaded": 5 * GIB},
        "timeline": [(0.0, 0, 0), (1.0, 5 * GIB, 6 * GIB), (3.0, peak, peak + GIB), (4.0, residual, peak + GIB)],
        "marks": [Mark("loaded", 1.0, 5 * GIB, 6 * GIB)],
    }
    if fields.get("status", "ok") not in ("ok", "oom"):
        ran = {}
    about = {"repro": "train", "package": "lib", "python": "3.11", "packages": {"lib": label, "torch": "2.4.0"}}
    return Point(label=label, **{**ran, **about, **fields})


def change(before, after, before_bytes, after_bytes, **fields):
    direction = "regression" if after_bytes > before_bytes else "fix"
    usual = {"repro": "train", "package": "lib", "metric": "residual", "direction": direction, "confirmed": True}
    return Change(before=before, after=after, before_bytes=before_bytes, after_bytes=after_bytes, **{**usual, **fields})


def run(points, changes=(), **scan):
    usual = {
        "repro": "train",
        "package": "lib",
        "metrics": ["peak", "residual"],
        "candidates": [each.label for each in points],
        "outcome": "changed" if changes else "unchanged",
    }
    return Result(
        device=DEVICE,
        points=list(points),
        changes=list(changes),
        scans=[Scan(**{**usual, **scan})],
        repros=[ReproInfo(name="train", description="Trains.", command="train.py", source="import torch\n")],
        command=["bisect-vram", "run", "--package", "lib", "1.0..1.3"],
    )


def cause():
    site = Site(function="Model.forward", file="lib/model.py", line=7, kind="activations", after_bytes=GIB)
    chain = [Link(name="lib.model"), Link(name="Model.loss", file="lib/model.py", line=3), Link(name="weight")]
    return Cause(
        summary="The cache on `Model.loss` keeps the model alive.",
        holders=[Holder(name="cache on Model.loss", bytes=LEAK, tensors=12, chain=chain)],
        sites=[site],
        kinds={"activations": (0, GIB)},
        segments=[Segment(size=GIB, cached=900 * MIB, created_by=Link(name="warm_up"), pinned_by=[site])],
        oom=OutOfMemory(requested=242 * MIB, allocated=14 * GIB, reserved=15 * GIB, capacity=15 * GIB, stack=chain),
        hunks=[Hunk(file="lib/model.py", function="Model.loss", lines=["     @property", "-    @remembered"])],
        advice=[Advice(text="Pin lib==1.3", saved_bytes=LEAK)],
        notes=["Recorded apart."],
    )


def leak():
    """A leak that comes in a yanked release and goes two releases later."""
    return run(
        [point("1.0"), point("1.1", LEAK, yanked=True), point("1.2", LEAK), point("1.3")],
        [change("1.0", "1.1", 0, LEAK, cause=cause()), change("1.2", "1.3", LEAK, 0)],
    )


def history():
    """393 commits, about 40 of them tried: a leak goes and comes back, and the script is broken for a time."""
    labels = [sha(number) for number in range(393)]
    tried = sorted({*range(0, 393, 14), 11, 12, 59, 60, 94, 95, 250, 251, 300, 301, 392})
    points = []
    for n in tried:
        commit = Commit(hash=labels[n], subject=f"Change {n} (#{n})", date="2024-06-12", url=f"https://example.com/{n}")
        if 60 <= n < 95:
            points.append(point(labels[n], status="failed", reason="NameError: x", log_tail="Traceback", commit=commit))
        else:
            points.append(point(labels[n], LEAK * (n < 12 or 95 <= n < 251 or n >= 301), commit=commit))
    changes = [
        change(labels[11], labels[12], LEAK, 0),
        change(labels[59], labels[95], 0, LEAK, untested=labels[60:95]),
        change(labels[250], labels[251], LEAK, 0),
        change(labels[300], labels[301], 0, LEAK),
    ]
    for found in (found for found in changes if not found.untested):
        found.commit = next(each.commit for each in points if each.label == found.after)
    return run(points, changes, candidates=labels, not_looked_at=[x for n, x in enumerate(labels) if n not in tried])


def matrix(*, shard=None, state="new", residual=LEAK):
    """A matrix of lib by peer, in which lib 1.1 leaks, one cell is newly broken and one cannot resolve."""
    axes = [
        Axis(package="lib", picks=[Pick(label=label, name=label) for label in ("1.0", "1.1", "1.2")]),
        Axis(package="peer", picks=[Pick(label=label, name=label) for label in ("7", "8")]),
    ]
    grid = Grid(repro="train", card="virtual a100", axes=axes, metrics=["residual"], threshold=(0.02, 4 * MIB))
    cells, points = [], []
    for number, (lib, peer) in enumerate(itertools.product(*(axis.picks for axis in axes))):
        cell = Cell(grid=0, picks={"lib": lib, "peer": peer})
        cells.append(cell)
        if shard is None or number % 2 + 1 == shard:
            cell.state = {4: "failed", 5: "unresolved"}.get(number, "ok")
            cell.point, cell.newly_broken = len(points), cell.state == "failed"
            reason = None if cell.state == "ok" else "it broke"
            leaked = residual * (lib.label == "1.1")
            points.append(point(lib.label, leaked, status=cell.state, reason=reason, log=f"logs/{number}.log"))
    regression = Regression(
        key="0a1b2c", change=0, state=state, card=grid.card, picks=cells[2].picks, title="lib 1.1 leaks"
    )
    regression.folder = "bisections/0a1b2c"
    ledger = [Tracked(regression, change("1.0", "1.1", 0, LEAK, cause=cause()))] if state and shard != 2 else []
    info = MatrixInfo(name="nightly", grids=[grid], cells=cells, baseline="2024-11-09T03:00:00Z")
    info.shards, info.shard_count = ([shard], 2) if shard else ([], 1)
    earlier = Figure(repro="train", card=grid.card, versions="lib 1.0", state="ok")
    past = [
        HistoryEntry(date=f"2024-11-0{day}", figures=[replace(earlier, metrics={"residual": (5 + day // 6) * GIB})])
        for day in range(1, 10)
    ]
    return conclude(Result(kind="matrix", device=DEVICE, points=points, created="2024-11-10"), info, ledger, past)


def save(result, folder):
    """Write a result as a command would, with its logs and bisections."""
    with tempfile.TemporaryDirectory() as raw:
        sources = {each.log: Path(raw, str(number)) for number, each in enumerate(result.points) if each.log}
        for each in (each for each in result.points if each.log):
            sources[each.log].write_text(f"output of {each.label}\n")
        for regression in result.matrix.regressions if result.matrix else []:
            report.write(leak(), folder / regression.folder, issue=True)
        report.write(result, folder, sources=sources)
    return folder


ATTACK = (
    "<script>window.hit=1</script><img src=x onerror=window.hit=1></pre></svg></details><!-- "
    "[red]x[/bold] \x1b[2J\x1b]0;title\x07 \u202e @octocat #12 [a](http://example.com) ``` | $x$ {{ 7*7 }} \x00 ]]>"
)


def with_text(value, text):
    """A result with ``text`` before every string that is not one of a few fixed words."""
    if isinstance(value, str):
        return text + value
    if isinstance(value, msgspec.Struct):
        fixed = {"status", "direction", "kind", "outcome", "attribution", "lower_bound", "state"}
        fields = {name: getattr(value, name) for name in value.__struct_fields__ if name not in fixed}
        return replace(value, **{name: with_text(field, text) for name, field in fields.items()})
    if isinstance(value, dict):
        return {with_text(key, text): with_text(item, text) for key, item in value.items()}
    return type(value)(with_text(item, text) for item in value) if isinstance(value, list | tuple) else value


def everything():
    """A run with every part that a report can show."""
    result = leak()
    commit = Commit(hash=sha(1), subject="Cache it", date="2024-10-01", url="https://example.com/1")
    result.changes[0].commit = result.points[1].commit = commit
    result.points.append(point("1.4", status="failed", reason="KeyError: 1", log_tail="last\nwords", log="logs/4.log"))
    result.points[0].notes = [Note("estimate", "Workspaces are an estimate.")]
    result.scans[0].candidates += ["1.4", "1.5"]
    result.scans[0].not_looked_at = ["1.5"]
    return result


class MockGitHub(ThreadingHTTPServer):
    """The calls of GitHub's API that we use, on loopback."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Issues)
        self.issues, self.requests = [], []
        self.comments = []  # of pull request 7
        self.user = None  # whose the token is; a job's is nobody's
        self.refusal = None  # a status for every request
        self.drop_answer = False  # create the issue, then hang up
        self.variables = {
            "GITHUB_API_URL": f"http://127.0.0.1:{self.server_port}",
            "GITHUB_TOKEN": "mock-token",
            "no_proxy": "127.0.0.1",
        }

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


class _Issues(BaseHTTPRequestHandler):
    def do_GET(self):
        query = dict(parse_qsl(urlsplit(self.path).query))
        if self.path == "/user":
            return self._answer(200 if self.server.user else 403, {"login": self.server.user})
        shown = [each for each in reversed(self.server.issues) if query.get("state", "open") in ("all", each["state"])]
        shown = self.server.comments if "/comments" in self.path else shown
        size, start = int(query.get("per_page", 30)), int(query.get("after", 0))
        if int(query.get("page", 1)) > 1:  # GitHub does this to deep pages of a large repository.
            return self._answer(422, {})
        following = f"/repositories/1/issues?state={query.get('state', 'open')}&per_page={size}&after={start + size}"
        link = f'<{self.server.variables["GITHUB_API_URL"]}{following}>; rel="next"'
        self._answer(200, shown[start : start + size], link if shown[start + size :] else "")

    def do_POST(self):
        issue = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if len(issue["body"]) > 65_536 or len(issue.get("title", "")) > 256:
            return self._answer(422, {})
        if self.command == "PATCH":
            self.server.comments[int(self.path.rpartition("/")[2])].update(issue)
            return self._answer(200, issue)
        if self.path.endswith("/comments"):
            user = {"login": self.server.user or "github-actions[bot]", "type": "User" if self.server.user else "Bot"}
            self.server.comments.append(issue | {"id": len(self.server.comments), "user": user})
            return self._answer(201, issue)
        issue |= {"state": "open", "html_url": f"https://example.com/issues/{len(self.server.issues) + 1}"}
        self.server.issues.append(issue)
        if not self.server.drop_answer:
            self._answer(201, issue)

    do_PATCH = do_POST

    def _answer(self, status, value, link=""):
        self.server.requests.append(self.command)
        known = re.fullmatch(r"/user|/repos/o/r/issues(/7/comments|/comments/\d+)?", urlsplit(self.path).path)
        if self.headers["Authorization"] != "Bearer mock-token" or not known:
            status = 404
        self.send_response(self.server.refusal or status)
        self.send_header("Link", link)
        self.end_headers()
        self.wfile.write(json.dumps(value).encode())

    def log_message(self, *arguments):
        pass


def on_screen(result):
    """What a terminal shows that is too wide to wrap a sentence."""
    screen = io.StringIO()
    terminal.show(result, Console(file=screen, width=1000, color_system=None))
    return screen.getvalue()
