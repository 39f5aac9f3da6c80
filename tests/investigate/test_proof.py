"""``--prove``, on packages that state their figures. The recorder sees no torch here, so there is no ranking either."""

import subprocess

import pytest
from support.stated import SCRIPT
from support.versions import GitRepo, pyproject

import bisect_vram
from bisect_vram import report
from bisect_vram.commands.matrix.flow import run_matrix
from bisect_vram.support.sizes import MIB

OLD = """\
SCALE = 1


class Cache:
    keep = False

    def size(self, batch=10):
        total = batch * SCALE
        return total + 100 * self.keep


def unused():
    return 1


def title():
    return "old"


def main():
    title()
    return 90 + Cache().size()


MIB = main()
"""
#: Every later version also differs in a line that runs, and in one that does not.
NOISE = {'"old"': '"new"', "return 1\n": "return 2\n"}


def edited(edits):
    text = OLD
    for before, after in {**NOISE, **edits}.items():
        assert before in text
        text = text.replace(before, after)
    return text


def prove(index, new, **options):
    index.add("core", "1.0", {"core/__init__.py": OLD})
    index.add("core", "1.1", new if isinstance(new, dict) else {"core/__init__.py": new})
    options = bisect_vram.Options(**{"device": "virtual", "prove": True, "out": "out", **options})
    return bisect_vram.run("core", "1.0..1.1", "repro/", options=options)


def changed(proof):
    return [line[0] + line[1:].strip() for hunk in proof.hunks for line in hunk.lines if line[0] != " " and line[1:]]


@pytest.mark.parametrize(
    ("before", "after"), [("SCALE = 1", "SCALE = 11"), ("keep = False", "keep = True"), ("batch=10", "batch=110")]
)
def test_a_constant_a_class_attribute_or_a_default_is_proved_alone(stated, tmp_path, before, after):
    result = prove(stated, edited({before: after}))
    proof = result.changes[0].cause.proof
    assert (proof.moved_bytes, proof.direction, proof.applies_to, proof.smallest) == (100 * MIB, "fix", "1.1", True)
    assert [line[0] for line in changed(proof)] == ["-", "+"] and before in changed(proof)[1]
    (file := tmp_path / "core/__init__.py").parent.mkdir()
    file.write_text(edited({before: after}))
    subprocess.run(["git", "apply", f"out/{proof.patch}"], check=True)
    assert file.read_text() == edited({})
    page = (tmp_path / "out/report.md").read_text()
    assert page.index("Proved") < page.index("```diff") < page.index("\n## ") and "Suspects" not in page
    assert "--prove" in result.command


def test_two_halves_of_a_change_are_both_laid_and_redacting_leaves_them_out(stated, tmp_path):
    new = edited({"SCALE = 1": "from .more import extra\n\nSCALE = 6", "return 90 +": "return extra() +"})
    more = "def extra():\n    return 140\n"
    result = prove(stated, {"core/__init__.py": new, "core/more.py": more})
    proof = result.changes[0].cause.proof
    assert proof.moved_bytes == 100 * MIB
    assert {"+SCALE = 1", "+return 90 + Cache().size()"} <= set(changed(proof)) and '-return "new"' not in changed(
        proof
    )

    report.write(report.load("out"), "out")
    assert (tmp_path / "out" / proof.patch).exists()
    redacted = report.write(result, "out", redact_source=True).changes[0].cause.proof
    assert (redacted.patch, redacted.moved_bytes) == (None, 100 * MIB)
    assert not any(b"SCALE" in path.read_bytes() for path in tmp_path.glob("out/**/*") if path.is_file())


@pytest.mark.parametrize(("scale", "rest"), [(41, -210), (-29, 490)])
def test_half_of_a_change_that_adds_far_more_than_the_whole_proves_nothing(stated, scale, rest):
    # One edit adds 400 MiB and the other takes 300 away, so 1.1 fails without the first.
    new = edited({"SCALE = 1": f"SCALE = {scale}", "return 90": f"return {rest}"})
    [change] = prove(stated, new + "assert MIB > 0\n").changes
    assert change.cause.proof.moved_bytes == change.after_bytes - change.before_bytes == 100 * MIB


def test_a_spent_budget_proves_nothing(stated, tmp_path):
    cause = prove(stated, edited({"SCALE = 1": "SCALE = 6", "return 90": "return 140"}), prove_runs=5).changes[0].cause
    assert cause.proof is None and "budget of 5 runs was spent" in cause.not_proved
    assert "Not proved" in (tmp_path / "out/report.md").read_text() and not list(tmp_path.glob("out/*.patch"))


def test_a_change_in_data_is_not_proved(stated):
    read = 'MIB = int(open(__file__.replace("__init__.py", "size")).read())\n'
    stated.add("core", "1.0", {"core/__init__.py": read, "core/size": "100"})
    stated.add("core", "1.1", {"core/__init__.py": read, "core/size": "200"})
    options = bisect_vram.Options(device="virtual", prove=True)
    cause = bisect_vram.run("core", "1.0..1.1", "repro/", options=options).changes[0].cause
    assert cause.proof is None and "compiled code or data" in cause.not_proved


def test_after_commits_the_proof_is_within_the_commit_and_applies_to_its_checkout(stated, tmp_path):
    repo, path = GitRepo(tmp_path / "core"), "src/core/__init__.py"
    repo.commit("first", {"pyproject.toml": pyproject("core"), path: OLD}, tag="v1.0")
    culprit = repo.commit("grow", {path: OLD.replace("SCALE = 1", "SCALE = 11")})
    repo.commit("words", {path: edited({"SCALE = 1": "SCALE = 11"})}, tag="v1.1")
    stated.add("core", "1.0", {"core/__init__.py": OLD})
    stated.add("core", "1.1", {"core/__init__.py": edited({"SCALE = 1": "SCALE = 11"})})
    options = bisect_vram.Options(device="virtual", prove=True, out="out", repo=str(repo))
    proof = bisect_vram.run("core", "1.0..1.1", "repro/", commits=True, options=options).changes[0].cause.proof
    assert culprit.startswith(proof.applies_to)
    repo.git("checkout", "-q", culprit)
    repo.git("apply", str(tmp_path / "out" / proof.patch))
    assert (repo.path / path).read_text() == OLD


def test_an_upstream_script_is_patched_too(stated, tmp_path):
    repo, script = GitRepo(tmp_path / "core"), SCRIPT.replace("import core", "import core\ncore.MIB = 100")
    first = repo.commit("first", {"pyproject.toml": pyproject("core"), "core.py": "", "examples/train.py": script})
    last = repo.commit("grow", {"examples/train.py": script.replace("100", "200")})
    (tmp_path / "repro/repro.toml").write_text(
        'script = "examples/train.py"\nmetrics = ["peak"]\n[upstream]\npackage = "core"\npaths = ["examples"]\n'
    )
    options = bisect_vram.Options(device="virtual", prove=True, repo=str(repo))
    proof = bisect_vram.run("core", f"{first}..{last}", "repro/", options=options).changes[0].cause.proof
    assert (proof.hunks[0].file, changed(proof)) == ("examples/train.py", ["-core.MIB = 200", "+core.MIB = 100"])


def test_a_matrix_proves_a_new_regression(stated, tmp_path):
    (tmp_path / "matrix.toml").write_text('repros = ["./repro"]\nversions.core = "latest"\n')
    stated.add("core", "1.0", {"core.py": "MIB = 100\n"})
    run_matrix("matrix.toml", options=bisect_vram.Options(device="virtual", out=tmp_path / "out"))
    stated.add("core", "1.1", {"core.py": "MIB = 200\n"})
    options = bisect_vram.Options(device="virtual", out=tmp_path / "out")
    [regression] = run_matrix("matrix.toml", baseline="out", options=options).matrix.regressions
    folder = tmp_path / "out" / regression.folder
    [patch] = folder.glob("*.patch")
    assert "+MIB = 100" in patch.read_text() and "Proved" in (folder / "issue.md").read_text()

    (tmp_path / "matrix.toml").write_text('repros = ["./repro"]\nproofs = 0\nversions.core = "1.1"\nsince.core = "1.0"')
    [change] = run_matrix("matrix.toml", options=options).changes
    assert change.cause.proof is None and "proofs = 0" in change.cause.not_proved
