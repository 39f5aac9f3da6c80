import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from support.report import MockGitHub, leak, matrix, save

from bisect_vram import cli, report
from bisect_vram.support.errors import InputError

SAVED = Path(__file__).with_name("format-1.json")
TEXT = SAVED.read_text()


@pytest.fixture(autouse=True)
def no_step_summary(monkeypatch):
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)


def command(*words):
    return cli.main(["report", *map(str, words)])


def test_a_result_of_format_1_still_gives_its_report(tmp_path, capsys):
    assert command(SAVED, "--out", tmp_path) == 0
    verdict = "On a virtual a100, 5.70 GiB stays in VRAM on transformers 4.46.1, and 4.46.2 fixes it."
    shown = capsys.readouterr().out
    for text in (shown, (tmp_path / "report.html").read_text(), (tmp_path / "report.md").read_text()):
        assert verdict in text and "lru_cache on PreTrainedModel.loss_function" in text
    assert "drag report.html" in shown


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
def test_results_saved_again_on_windows(tmp_path, encoding):
    (tmp_path / "result.json").write_bytes(TEXT.replace("\n", "\r\n").encode(encoding))
    assert report.load(tmp_path) == report.load(SAVED)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "does not exist"),
        (b" \n", "is empty"),
        (TEXT[:500].encode(), "cut short"),
        (TEXT.encode("utf-16")[:500], "cut short"),
        (b"<!doctype html>", "not JSON"),
        (b"\x89PNG", "not JSON"),
        (b"PK\x03\x04\xff", "zip file"),
        (b"[]", "not a bisect-vram result"),
        (b'{"format": 1}', "`device`"),
        (b'{"format": 2, "device": 1}', "has format 2"),
        (b'{"format": 1, "x": ' + b"[" * 100_000, "not JSON|cut short"),
        (b'{"format":1,"device":{"kind":"virtual","name":""},"matrix":{"name":"","cells":[{"grid":3}]}}', "damaged"),
    ],
    ids=range(12),
)
def test_bad_files_are_named_with_their_fault(tmp_path, data, message):
    if data is not None:
        (tmp_path / "result.json").write_bytes(data)
    with pytest.raises(InputError, match=message) as caught:
        report.load(tmp_path)
    assert str(tmp_path / "result.json") in str(caught.value)


def test_rebuilding_gives_the_same_files_without_matplotlib(tmp_path):
    save(leak(), tmp_path)
    first = {path.name: path.read_bytes() for path in tmp_path.iterdir()}
    (tmp_path / "report.html").unlink()
    code = "import sys; from bisect_vram import cli; sys.exit(cli.main(sys.argv[1:]) or 'matplotlib' in sys.modules)"
    subprocess.run([sys.executable, "-c", code, "report", tmp_path], check=True, capture_output=True)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == first


def test_rebuilding_loses_nothing(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    later = json.dumps(json.loads(TEXT) | {"added_later": 1})
    Path("result.json").write_text(later, encoding="utf-16")
    Path("other.json").write_bytes((save(leak(), tmp_path / "made") / "result.json").read_bytes())
    assert command(".") == command("other.json") == 0
    assert Path("result.json").read_text("utf-16") == later
    assert report.load("bisect-vram-report") == report.load("made")
    assert command("result.json", "other.json", "--out", "both") == 2
    assert command(".", "--out", "other.json/under") == 2


def test_shards_merge_with_their_logs_and_bisections(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary"))
    shards, out = [save(matrix(shard=number), tmp_path / str(number)) for number in (2, 1)], tmp_path / "all"
    assert command(*shards, "--out", out) == 1
    assert report.load(out).matrix.differences == matrix().matrix.differences
    assert len(list((out / "logs").iterdir())) == 6
    assert 'href="bisections/0a1b2c/report.html"' in (out / "report.html").read_text()
    assert "5.70 GiB stays in VRAM" in (out / "bisections/0a1b2c/issue.md").read_text()
    summary = (tmp_path / "summary").read_text()
    assert summary.count("**On a virtual a100") == 1 and "| 7 | 0 B | **5.70 GiB** (▲ +5.70 GiB by lib, new" in summary

    suites = ElementTree.parse(out / "junit.xml").getroot()
    assert [suites.get(name) for name in ("tests", "failures", "errors", "skipped")] == ["8", "1", "1", "1"]
    assert suites.find(".//failure/..").get("name") == "lib 1.1 leaks"
    assert suites.find(".//error/..").get("name") == "lib 1.2, peer 7"


def test_a_missing_shard_is_never_green(tmp_path):
    assert command(save(matrix(shard=2), tmp_path / "2"), "--out", tmp_path / "all") == 125
    assert "3 of 6 combinations never ran" in ElementTree.parse(tmp_path / "all/junit.xml").find(".//error").get(
        "message"
    )


@pytest.fixture
def github(monkeypatch):
    with MockGitHub() as server:
        for name, value in server.variables.items():
            monkeypatch.setenv(name, value)
        yield server


def test_an_issue_is_opened_once_and_only_when_asked(tmp_path, github):
    save(matrix(), tmp_path)
    assert command(tmp_path) == 0 and not github.requests
    assert command(tmp_path, "--open-issues", "o/r", "--report-url", "https://example.com/artifact/1") == 0
    [issue] = github.issues
    assert issue["title"] == "lib 1.1 leaks"
    assert "Model.loss" in issue["body"] and "(https://example.com/artifact/1)" in issue["body"]

    issue.update(state="closed", title="renamed")
    github.issues += [{"state": "open", "body": None}] * 250
    for state in ("new", "open"):
        assert command(save(matrix(state=state), tmp_path), "--open-issues", "o/r") == 0
    assert len(github.issues) == 251


@pytest.mark.parametrize("state", ["accepted", "fixed"])
def test_no_issue_for_what_is_settled(tmp_path, github, state):
    assert command(save(matrix(state=state), tmp_path), "--open-issues", "o/r") == 0
    assert not github.requests


def test_failures_of_github_never_lead_to_a_duplicate(tmp_path, github, capsys):
    words = save(matrix(), tmp_path), "--open-issues", "o/r"
    github.refusal = 403
    assert command(*words) == 125 and github.requests == ["GET"]
    assert "issues: write" in capsys.readouterr().err
    github.refusal, github.drop_answer = None, True
    assert command(*words) == 125
    assert command(*words) == 0 and len(github.issues) == 1


def test_bad_input_is_refused_before_any_request(tmp_path, github, monkeypatch):
    folder = save(matrix(), tmp_path / "night")
    assert command(folder, "--open-issues", "o/..") == 2
    assert command(folder, "--open-issues", "o/r", "--report-url", "javascript:1") == 2
    assert command(SAVED, "--open-issues", "o/r") == 2
    monkeypatch.setenv("GITHUB_TOKEN", "")
    monkeypatch.delenv("GH_TOKEN", raising=False)
    assert command(folder, "--open-issues", "o/r") == 2
    assert not github.requests
