from pathlib import Path

import pytest

from bisect_vram.support.text import decode


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_short_unicode_files_are_read_exactly(encoding, mark, caplog):
    for text in ["", "a=1", "# é", "# →\nnumpy==1.26.4\n", "# €5\n", "# 日本語\n", "# \x1b[0m é\n", "±×\n"]:
        assert decode((mark + text.replace("\n", "\r\n")).encode(encoding), Path("file")) == text
    assert not caplog.records


@pytest.mark.parametrize("text", ["café", "# “Größe” – €5\n", "™®©\n"])
def test_the_windows_code_page(text):
    assert decode(text.encode("cp1252"), Path("file")) == text
