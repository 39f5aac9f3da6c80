"""The user is warned when a made-up value may have set a size or chosen a branch, and is never told that none did."""

import pytest
from support.stated import publish

import bisect_vram
from bisect_vram.guest.values.following import follow
from bisect_vram.results.result import TRY_A_GPU

READ, DECIDES = "# read", "# decides"


def course(tmp_path, source):
    """Gives the course of what the line marked ``READ`` reads, and the line marked ``DECIDES``."""
    (tmp_path / "train.py").write_text(source)
    lines = {mark: n for n, line in enumerate(source.splitlines(), 1) for mark in (READ, DECIDES) if mark in line}
    return follow(str(tmp_path / "train.py"), lines[READ]), lines.get(DECIDES)


@pytest.mark.parametrize(
    "source",
    [
        "loss = x.item()  # read\nif loss:  # decides\n    stop()",
        "scores = x.cpu()  # read\nn = (scores > 100).sum()  # decides",
        "a, (b, c) = x.tolist()  # read\nd = [c * 2]\nbatch = round(d[0])  # decides",
        "losses.append(x.item())  # read\nwhile sum(losses):  # decides\n    pass",
        "kept['loss'] = x.item()  # read\nn = 64 // kept['loss']  # decides",
        "order = (\n  x\n  .cpu()  # read\n)\nbest = np.argsort(order)  # decides",
        "ids = x.cpu().numpy()  # read\nids = ids.astype(np.int64)  # decides",
        "def score():\n    return x.item()  # read\nkeep = [s for s in [score()] if s]  # decides",
        "def size(loss):\n    return int(loss)  # decides\nsize(x.item())  # read",
        "def note(self):\n    self.best = x.item()  # read\ndef go(self):\n    return 1 if self.best else 2  # decides",
        "def note():\n    global best\n    best = x.item()  # read\ndef go():\n    assert best  # decides",
        "stopper(x.item())  # read\nif stopper.stop:  # decides\n    pass",
        "for i, (a, b) in enumerate(zip(names, x.cpu())):  # read\n    if a or i: pass\n    if b: pass  # decides",
        "loss = x.item()  # read\na, b = loss, 1\nif b: pass\nif a: pass  # decides",
        "loss = x.item()  # read\nif isnan(loss):  # decides\n    skip()",
        "loss = x.item()  # read\nif isnan(loss) or loss < 1:  # decides\n    raise Done",
        # These decide nothing.
        "host = x.cpu()  # read\nif torch.isnan(host).any():\n    raise ValueError\nassert host.isfinite().all()",
        "loss = x.item()  # read\nprint(int(loss), loss > 1)\nif step % 10 == 0:\n    logger.info(loss)",
        "total += x.item()  # read\nmean = round(total / len(data), 3)",
        "host = x.cpu()  # read\nif host is not None and len(host) > 1 and host.shape[0] > 2:\n    pass",
        "import torch\ntorch.save(x.cpu(), 'x.pt')  # read\nif torch.cuda.is_available():\n    pass",
        "def one():\n    loss = x.item()  # read\ndef other(loss):\n    if loss > 1:\n        pass",
    ],
)
def test_a_value_is_followed_to_the_line_that_decides_by_it(tmp_path, source):
    found, expected = course(tmp_path, source)
    assert found.decides_at == expected


@pytest.mark.parametrize(("result", "returned"), [("{'loss': loss}", True), ("step", False)])
def test_the_caller_is_looked_at_only_if_it_gets_the_value(tmp_path, result, returned):
    found, _ = course(tmp_path, f"def train(step):\n    loss = x.item()  # read\n    return {result}")
    assert found == (None, returned)


SCRIPT = """\
import ctypes, torch
from tools.scoring import score
x = torch.ones(4096, 4096, device="cuda")
logged = (x @ x).mean().item()
print("loss", logged)
loss = (x @ x).mean().item()
if loss > 100:  # decides
    keep = torch.empty(4096 << 20, dtype=torch.uint8, device="cuda")
row = (x @ x)[0].cpu()
n = int((row > 100).sum())  # decides
whole = (x @ x).cpu().numpy()
rows = whole.any(axis=1)  # decides
quality = score(x)
batch = 64 if quality else 1  # decides
count = torch.zeros(1, dtype=torch.long, device="cuda")
torch.empty(count.item(), device="cuda")
ctypes.CDLL(None).cudaLaunchKernel()  # as an extension does
torch.empty(count.item(), device="cuda")  # decides
count = torch.zeros(1, dtype=torch.long, device="cuda")
torch.empty(count.item(), device="cuda")
ctypes.CDLL(None).cudaMemset(ctypes.c_void_p(count.data_ptr()), 1, ctypes.c_size_t(1))
torch.empty(count.item(), device="cuda")  # decides
"""


@pytest.mark.slow
def test_the_verdict_warns_of_each_line_that_a_made_up_value_steers(torch_env, tmp_path):
    (tmp_path / "train.py").write_text(SCRIPT)
    (tmp_path / "tools").mkdir()
    (tmp_path / "tools/scoring.py").write_text("def score(x):\n    return (x @ x).mean().item()\n")
    options = bisect_vram.Options(device="virtual", explain=False)
    result = bisect_vram.measure(tmp_path / "train.py", env=torch_env, options=options)
    places = [note.message.partition(": ")[0] for note in result.points[0].notes if note.kind == "made-up-value"]
    assert places == [f"train.py:{n}" for n, line in enumerate(SCRIPT.splitlines(), 1) if DECIDES in line]
    assert "and they steered the run at train.py:" in result.notes[-1].message


@pytest.mark.parametrize("off", [True, False])
def test_the_verdict_always_warns_when_the_layer_is_off(stated, monkeypatch, off):
    publish(stated, [100])
    monkeypatch.setenv("BISECT_VRAM_VALUES", "off" if off else "on")
    result = bisect_vram.measure("repro/", options=bisect_vram.Options(device="virtual", explain=False))
    warnings = [note.message for note in result.notes if note.kind == "made-up-values"]
    assert warnings == [f"{TRY_A_GPU}, and where they steered the run was not followed."] * off
