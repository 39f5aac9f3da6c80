"""Zero weights stay out of RAM and off the disk; real ones stay real."""

import mmap
import os
import tempfile
from pathlib import Path

import numpy
import torch
from _bisect_vram.values import pages
from checking import notes, ram_growth_under
from safetensors.torch import load_file, save_file
from torch import nn

GIB = 1 << 30
folder = tempfile.TemporaryDirectory()


def mapped(name, size, data=None, shared=False):
    """A tensor over a sparse file, as checkpoints are loaded. ``data`` maps offsets to bytes."""
    path = Path(folder.name, name)
    with path.open("wb") as file:
        for offset, piece in (data or {}).items():
            file.seek(offset)
            file.write(piece)
        file.truncate(size)
    return torch.from_file(str(path), shared=shared, size=size // 2, dtype=torch.float16)


def check_hollow_weights_are_cast_copied_joined_and_moved_for_free():
    weight = mapped("hollow", 2 * GIB).view(32768, -1)
    with ram_growth_under(60):
        results = [weight.float(), weight.clone(), weight.t().contiguous(), torch.cat([weight, weight])]
        results += [torch.empty_like(weight).copy_(weight), weight.cuda().float().cpu(), weight.cuda().sin().cpu()]
    assert all(result[-1, -1] == 0 for result in results)


def check_one_nonzero_element_anywhere_survives():
    size = 4 << 20
    for index in 0, 1, 2047, 2048, 777_777, size // 2 - 1:
        in_file = mapped(f"file{index}", size, {2 * index: b"\x00\x3c"})
        over_hole, in_memory = mapped(f"private{index}", size), torch.zeros(size // 2)
        in_shared = mapped(f"shared{index}", size, shared=True)
        over_hole[index] = in_memory[index] = in_shared[index] = 1
        for source in in_file, over_hole, in_memory, in_shared:
            for result in source.double(), source.cuda().cpu(), torch.cat([source, torch.zeros_like(source)]):
                assert result.nonzero().tolist() == [[index]]


def check_zeros_replace_whatever_the_target_held_and_nothing_beside_it():
    size = 1 << 20
    private, shared = (mapped(f"ones{x}", size, {0: b"\x00\x3c" * (size // 2)}, shared=x) for x in (False, True))
    for target in private, shared, torch.ones(size // 2), torch.ones(size // 2).share_memory_():
        target[3:-3].copy_(torch.zeros(size // 2 - 6))
        assert target.sum() == 6


def check_a_deleted_or_replaced_checkpoint_is_still_read_truly():
    weight = mapped("replaced", 1 << 20, {5000: b"\x00\x3c"})
    os.remove(Path(folder.name, "replaced"))
    mapped("replaced", 1 << 20)
    assert weight.float().sum() == 1


def check_older_kernels_find_the_same_mappings():
    for tensor in mapped("with a space", 1 << 20), torch.frombuffer(mmap.mmap(-1, 1 << 20), dtype=torch.uint8):
        span = tensor.data_ptr(), tensor.data_ptr() + 4096
        assert pages._listed(Path("/proc/self/maps").read_bytes(), *span) == pages._mappings(*span) != []


def check_a_large_model_is_not_initialised_but_a_small_one_and_data_are():
    assert nn.Linear(1024, 1024).weight.std() > 0.01
    with ram_growth_under(60):
        nn.Sequential(nn.Embedding(128256, 4096), nn.Linear(4096, 128256)).half().cuda()
        nn.init.trunc_normal_(torch.empty(1 << 28))
    assert nn.Linear(8, 8).weight.std() > 0.01 and torch.randn(1 << 20).std() > 0.9


def check_hollow_weights_count_as_made_up_and_true_zeros_do_not():
    with notes() as told:
        assert not torch.zeros(1 << 20).cuda().any()
    assert told == []
    with notes() as told:
        assert not mapped("flagged", 1 << 20).cuda().any()
    assert len(told) == 1


def check_saved_files_are_sparse_and_read_back_the_same():
    state = {
        "a": mapped("a", GIB // 8).cuda(),
        "b": torch.arange(5),
        "c": torch.randn(300, 300),
        "d": torch.zeros(1 << 20),
    }
    for save, load in (save_file, load_file), (torch.save, lambda path: torch.load(path, map_location="cpu")):
        path = os.path.join(folder.name, save.__name__)
        with ram_growth_under(60):
            save(state, path)
        assert os.stat(path).st_blocks * 512 < 2 << 20
        loaded = load(path)
        assert loaded.keys() == state.keys() and all(torch.equal(loaded[key], state[key].cpu()) for key in state)


def check_safetensors_still_refuses_shared_tensors():
    weight = torch.zeros(1 << 20)
    try:
        save_file({"a": weight, "b": weight}, os.path.join(folder.name, "shared"))
    except RuntimeError as error:
        assert "share memory" in str(error)
    else:
        raise AssertionError("saved")


def check_an_offloaded_optimizer_takes_no_ram_and_still_steps_true_parameters():
    for options in {"fused": True}, {"foreach": False}:
        on_the_card = torch.empty(1 << 23, device="cuda")
        large, small = [nn.Parameter(on_the_card.cpu()) for _ in range(16)], nn.Parameter(torch.ones(4))
        optimizer = torch.optim.AdamW([*large, small], lr=0.5, weight_decay=0, **options)
        with ram_growth_under(60):  # of 2,048 for weights, gradients and state
            for _ in range(2):
                for parameter in large:
                    parameter.grad = on_the_card.cpu()
                small.grad = torch.ones(4)
                optimizer.step()
        assert small.abs().max() < 1e-5
    with notes() as told:
        bool(large[0].cuda()[:8].any())
    assert len(told) == 1


def check_true_values_on_the_host_are_still_computed():
    arrived = torch.empty(1 << 20, device="cuda").sin().cpu()
    arrived.numpy()[-1] = 2
    zeros = torch.zeros(1 << 21)
    assert (arrived + 1).sum() == (1 << 20) + 2 and (zeros + 1).min() == 1 and zeros.add_(2).max() == 2
    assert (torch.empty(1 << 20, device="cuda").cpu().fill_(0) + 1).min() == 1
    with notes() as told:
        assert not torch.zeros(1 << 21).half().cuda().any()
    assert told == []


def check_made_up_logits_are_joined_for_free():
    with ram_growth_under(60):
        logits = torch.empty(2, 1 << 26, dtype=torch.bfloat16, device="cuda").sin().cpu().float().numpy()
        assert numpy.concatenate((logits, logits), axis=0).shape == (4, 1 << 26)
    assert numpy.concatenate((numpy.zeros(1 << 20), numpy.ones(1 << 20))).sum() == 1 << 20
