import os
import subprocess

import pytest
from uv import find_uv_bin

from bisect_vram.support import freshness
from bisect_vram.support.errors import InputError
from bisect_vram.support.index_settings import redact, settings
from support.versions import LocalIndex, forget_indexes


@pytest.fixture
def home(tmp_path, monkeypatch):
    forget_indexes(monkeypatch)
    for folder in ("config/uv", "config/pip", "project/deep"):
        (tmp_path / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    monkeypatch.chdir(tmp_path / "project/deep")
    return tmp_path


def test_each_source_beats_the_one_before(home, monkeypatch):
    files = {
        "config/pip/pip.conf": "\ufeff[global]\r\nindex_url = {}\r\n",
        "config/uv/uv.toml": "index-url = '{}'",
        "project/pyproject.toml": "[[tool.uv.index]]\nurl = '{}'\ndefault = true",
        "project/uv.toml": "[pip]\nindex-url = '{}'",
    }
    for number, source in enumerate([*files, "PIP_INDEX_URL", "UV_INDEX_URL", "UV_DEFAULT_INDEX"]):
        url = f"http://127.0.0.1/{number}%20x"
        if source in files:
            (home / source).write_text(files[source].format(url))
        else:
            monkeypatch.setenv(source, url)
        freshness.begin(fresh=False)  # The next command sees a file that was edited.
        assert settings().default == url


def test_extra_indexes(home, monkeypatch):
    (home / "pip.conf").write_text(f"[global]\nextra-index-url =\n  file:///absent/simple\n  {home.as_uri()}\n")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(home / "pip.conf"))
    (home / "project/uv.toml").write_text(
        "[[index]]\nname = 'my-own'\nurl = 'http://127.0.0.1/own'\n"
        "[[index]]\nname = 'pinned'\nurl = 'http://127.0.0.1/pinned'\nexplicit = true\n"
    )
    without_password = settings().key
    monkeypatch.setenv("UV_INDEX_MY_OWN_USERNAME", "me")
    monkeypatch.setenv("UV_INDEX_MY_OWN_PASSWORD", "p@ss")
    assert settings().extra == ("http://me:p%40ss@127.0.0.1/own", home.as_uri())
    assert settings().key == without_password
    monkeypatch.setenv("UV_NO_CONFIG", "1")
    assert settings().extra == (home.as_uri(),)
    assert settings().key != without_password


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config/pip/pip.conf", "index-url = http://me:s3cret@127.0.0.1"),
        ("config/uv/uv.toml", "index-url = http://me:s3cret@127.0.0.1"),
        ("config/uv/uv.toml", "index = ['http://me:s3cret@127.0.0.1']"),
        ("config/uv/uv.toml", "index-url = 'http://me:s3cret@127.0.0.1:port'"),
    ],
)
def test_broken_settings_are_named_without_their_secrets(home, name, text):
    (home / name).write_text(text)
    with pytest.raises(InputError, match=f"{name}|not a valid URL") as caught:
        settings()
    assert "s3cret" not in str(caught.value)


def test_redact():
    assert redact("at `https://me:p@ss@host/a?token=1` now") == "at `https://host/a` now"


def test_uv_is_sent_to_the_index_that_pip_uses(home, monkeypatch):
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    with LocalIndex(password="s3cret") as index:
        index.add("tiny", "1.5")
        monkeypatch.setenv("PIP_INDEX_URL", index.url)
        command = [find_uv_bin(), "--no-config", "--no-cache", "pip", "compile", "-", *settings().uv_args()]
        done = subprocess.run(command, input="tiny", env=settings().uv_env(), capture_output=True, text=True)
    assert "tiny==1.5" in done.stdout, done.stderr
    assert "s3cret" not in str(command)
