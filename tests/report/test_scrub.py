import pickle
import subprocess
import sys

import pytest
from support.report import everything, point, run

from bisect_vram import report
from bisect_vram.report.publish.redact import without_paths, without_source
from bisect_vram.support import cache
from bisect_vram.support.scrub import scrub

# Put together here, so that no scanner takes this file for a leak.
TOKEN = "hf_" + "Ab3" * 11 + "c"


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        (f"login({TOKEN!r})", "login('<redacted>')"),
        (f"\x1b[1m{TOKEN}", "\x1b[1m<redacted>"),
        ("ghp_" + "a1" * 18, "<redacted>"),
        ("AKIA" + "A1" * 8, "<redacted>"),
        ("https://me:p@ss@example.com/simple", "https://<redacted>@example.com/simple"),
        ("https://me:p/s#s@example.com/", "https://<redacted>@example.com/"),
        ("git+https://abc123@example.com/a.git@main", "git+https://<redacted>@example.com/a.git@main"),
        (
            "https://example.com/f?a=1&X-Amz-Signature=abc&b=2",
            "https://example.com/f?a=1&X-Amz-Signature=<redacted>&b=2",
        ),
        ("{'Authorization': 'Basic dXNlcjpwYXNz'}", "{'Authorization': 'Basic <redacted>'}"),
        ("train.py --hub_token abc --lr 1", "train.py --hub_token <redacted> --lr 1"),
        ("'--api-key=abc'", "'--api-key=<redacted>'"),
        ("WANDB_API_KEY=abcdefgh python", "WANDB_API_KEY=<redacted> python"),
        ('os.environ["HF_TOKEN"] = "abcdefgh"', 'os.environ["HF_TOKEN"] = "<redacted>"'),
        ("api_key: 0a1b2c3d4e5f6a7b", "api_key: <redacted>"),
        ('File "/home/ada/train.py"', 'File "~/train.py"'),
        ("file:///Users/ada/x and PATH=/bin:/root/bin", "file://~/x and PATH=/bin:~/bin"),
        (r"C:\Users\ada\train.py", r"~\train.py"),
    ],
)
def test_what_is_removed(text, clean):
    assert scrub(text) == clean
    assert scrub(clean) == clean
    assert scrub("line\n" * 300 + text) == "line\n" * 300 + clean


@pytest.mark.parametrize(
    "text",
    [
        'tokenizer.pad_token = "<|endoftext|>"; eos_token="[END_OF_TEXT]"; PAD_TOKEN=abcdefgh',
        "token = tokenizer.convert_ids_to_tokens(1); load(token=args.hub_token, secret=None)",
        "--instance_token sks --max_tokens 100 --token $HF_TOKEN",
        "ssh://git@example.com/a hf_hub_download hf_quantizer task-specific-adapter-with-a-long-name",
        "https://example.com/home/page https://example.com:80/a@b /rooted/x /data/root/x",
    ],
)
def test_what_is_kept(text):
    assert scrub(text) == text


def test_values_of_secret_variables_go_and_settings_stay(monkeypatch):
    monkeypatch.setenv("MY_SERVICE_TOKEN", "plain words/1")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:open%21sesame@example.com")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "parallel")
    monkeypatch.setenv("HF_TOKEN_PATH", "/etc/file")
    monkeypatch.setenv("HOME", "/srv/people/ada")
    text = "plain words/1 plain%20words%2F1 open!sesame parallel /etc/file /srv/people/ada/x /srv/people/adam"
    assert scrub(text) == "<redacted> <redacted> <redacted> parallel /etc/file ~/x /srv/people/adam"


def test_nothing_in_the_folder_holds_a_secret(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "hunter2hunter2")
    secrets = [TOKEN, "hunter2hunter2", "me:pw", "/home/ada", str(cache.root())]
    text = f"{TOKEN} hunter2hunter2 https://me:pw@example.com /home/ada/x {cache.root()}/v1"
    result = everything()
    failed = result.points[-1]
    failed.reason = failed.log_tail = result.repros[0].source = text
    result.points[0].packages["peer"] = "https://me:pw@example.com"
    result.points[0].metrics[f"allocated@{TOKEN}"] = 1
    result.command += [text, "--", "--password", "unguessable"]
    result.changes[0].cause.snapshots = ["snapshots/a.pickle"]
    sources = {}
    for name, data in [
        (failed.log, f"{text}\n".encode() * 500 + b"\xff"),
        ("snapshots/a.pickle", pickle.dumps({"segments": [{"frames": [{"filename": text}]}]})),
    ]:
        sources[name] = tmp_path_factory.mktemp("raw") / "file"
        sources[name].write_bytes(data)
    report.write(result, tmp_path, sources=sources)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(files) == 6
    assert not [(path, s) for path in files for s in [*secrets, "unguessable"] if s.encode() in path.read_bytes()]
    assert (tmp_path / failed.log).read_bytes().endswith(b"~/x <cache>/v1\n\xff")
    assert failed.reason == text


def test_a_secret_that_is_also_one_of_our_words_leaves_the_result_readable(tmp_path, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "regression")
    report.write(everything(), tmp_path)
    assert report.load(tmp_path).changes[0].direction == "regression"


def test_files_that_are_not_ours_are_left_alone(tmp_path):
    out = tmp_path / "out"
    (out / "logs").mkdir(parents=True)
    theirs = [tmp_path / "outside.log", out / "notes.txt", out / "logs" / "own.log"]
    for path in theirs:
        path.write_text(TOKEN)
    (out / "logs" / "link.log").symlink_to(theirs[0])
    names = ["../outside.log", str(theirs[0]), "logs/link.log", "notes.txt", "logs/../notes.txt", "logs/\0"]
    report.write(run([point(str(number), log=name) for number, name in enumerate(names)]), out)
    assert [path.read_text() for path in theirs] == [TOKEN] * 3


def test_source_lines_go_from_real_tracebacks_and_warnings(tmp_path):
    script = tmp_path / "upstream.py"
    script.write_text(
        "import warnings\n"
        "def f():\n    return {}['k'] + theirs\n"
        "warnings.warn('first\\nsecond')  # theirs\n"
        "print('  indented output', file=__import__('sys').stderr)\n"
        "f()  # theirs\n"
    )
    log = subprocess.run([sys.executable, script], capture_output=True, text=True).stderr
    assert log.count("theirs") == 3
    for prefix in ("", "[rank0]: "):
        clean = without_source("".join(prefix + line for line in log.splitlines(keepends=True)))
        assert "theirs" not in clean and "^" not in clean
        assert all(kept in clean for kept in ("line 3, in f", "KeyError: 'k'", "second", "indented output"))


@pytest.mark.parametrize(
    ("text", "clean"),
    [
        ('File "<cache>/v1/envs/a/lib/python3.11/site-packages/torch/x.py"', 'File "torch/x.py"'),
        ("--repo=/srv/mirror/repo ~/a/b.py file:///srv/a.whl", "--repo=<path>/repo <path>/b.py <path>/a.whl"),
        ("PYTHONPATH=/srv/a:/srv/b /srv/a/b/", "PYTHONPATH=<path>/a:<path>/b <path>/b/"),
        ("https://example.com/a/b 3it/s a/b {scratch}/out </s> 1 / 2 x //2 x /2 /dev/null", None),
    ],
)
def test_absolute_paths_are_shortened(text, clean):
    assert without_paths(text) == (clean or text)
    assert without_paths(clean or text) == (clean or text)


def test_redacting_drops_hunks_snapshots_and_paths(tmp_path, tmp_path_factory):
    result = everything()
    result.command += ["--repo", "/srv/my mirror/lib"]
    result.changes[0].cause.snapshots = ["a.pickle"]
    raw = tmp_path_factory.mktemp("raw") / "file"
    raw.write_bytes(pickle.dumps({}))
    report.write(result, tmp_path, sources={"a.pickle": raw})
    assert "@remembered" in (tmp_path / "report.html").read_text() and (tmp_path / "a.pickle").exists()
    report.write(result, tmp_path, redact_source=True)
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == ["report.html", "report.md", "result.json"]
    for text in (path.read_text() for path in tmp_path.glob("[!.]*")):
        assert "@remembered" not in text and "mirror" not in text and "Model.loss" in text
