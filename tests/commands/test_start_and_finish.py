"""What the measuring commands share: whose ``--repo`` it is, how often a repro runs, and the repeating command."""

import sys

import pytest
from support.versions import GitRepo, pyproject

import bisect_vram
from bisect_vram.cli import main
from bisect_vram.commands.start import package_of_repo
from bisect_vram.experiment.repros import load_repro


def test_a_bare_repo_is_one_packages_and_leaves_the_others_alone(bench):
    for name in ("left", "right"):
        files = {"pyproject.toml": pyproject(name), f"{name}/__init__.py": f"NAME = {name!r}"}
        GitRepo(bench.folder / name).commit("start", files)
    bench.write("import left, right\nassert (left.NAME, right.NAME) == ('left', 'right')")
    words = ["measure", "train.py", "--with=left@main", "--with=right@main", "--device=virtual", "--out=out"]
    assert main([*words, f"--repo={bench.folder / 'left'}", f"--repo=right={bench.folder / 'right'}"]) == 0
    assert bisect_vram.load("out").command.count("--repo") == 2


@pytest.mark.parametrize(
    ("repro", "revisions", "repo", "package"),
    [
        ("sdxl-finetune", [], "/clones/anything", "sd-scripts"),
        ("sdxl-finetune", ["diffusers@main"], "/clones/anything", "sd-scripts"),
        ("sdxl-finetune", ["diffusers@main"], "https://example.invalid/fork/diffusers.git", "diffusers"),
        ("tiny-lora", ["peft@main"], "/clones/anything", "peft"),
        ("tiny-lora", ["peft@main", "trl@main"], "/clones/trl/", "trl"),
    ],
)
def test_whose_repo_it_is(repro, revisions, repo, package):
    options = bisect_vram.Options(with_=revisions, repo=repo)
    assert package_of_repo(options, [load_repro(repro, options)]) == package


def test_a_repo_that_could_be_either_packages_is_refused():
    options = bisect_vram.Options(with_=["peft@main", "trl@main"], repo="/clones/anything")
    with pytest.raises(bisect_vram.InputError, match="peft or trl"):
        bisect_vram.measure("tiny-lora", options=options)


def test_a_repro_that_declares_growth_is_repeated(tmp_path):
    (tmp_path / "repro.toml").write_text('script = "run.py"\nmetrics = ["growth"]\n')
    (tmp_path / "run.py").write_text("")
    options = bisect_vram.Options(device="virtual")
    for metrics, measured in (([], True), (["peak"], False)):
        [point] = bisect_vram.measure(tmp_path, env=sys.executable, metrics=metrics, options=options).points
        assert ("growth" in point.metrics) == measured


def test_the_command_that_repeats_a_result_gives_the_same_command(bench):
    assert (
        main(["measure", "train.py", "--device=virtual", "--timeout=1.5m", "--threshold=5%", "--out=one", "--", "-x"])
        == 0
    )
    command = bisect_vram.load("one").command
    assert command[command.index("--timeout") + 1] == "90"
    assert main([command[1], "--out=two", *command[2:]]) == 0
    assert bisect_vram.load("two").command == command


def test_the_command_pins_the_date_python_torch_and_an_open_end(bench):
    first = bisect_vram.run("tiny", "1.1..", bench.script, options=bisect_vram.Options(device="virtual"))
    pinned = dict(zip(first.command, first.command[1:], strict=False))
    python = first.points[0].python
    assert [pinned[word] for word in ("tiny", "--as-of", "--python", "--with")] == [
        "1.1..1.2", first.as_of, python, "torch==2.4.0"
    ]  # fmt: skip
    for name, version in (("tiny", "1.3"), ("torch", "2.4.1")):
        bench.index.add(name, version)
    assert main([*first.command[1:], "--fresh", "--out=again"]) == bisect_vram.exit_code(first)
    again = bisect_vram.load("again")
    assert [point.packages for point in again.points] == [point.packages for point in first.points]
    assert again.command == first.command
