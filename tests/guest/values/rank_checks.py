"""Values that pass between processes."""

import tempfile

import torch
import torch.distributed as dist
from checking import notes


def work(rank, file):
    torch.cuda.set_device(rank)
    dist.init_process_group("nccl", init_method=f"file://{file}", rank=rank, world_size=2)
    count = torch.tensor([rank + 1], device="cuda")
    dist.all_reduce(count)
    gathered = [None, None]
    dist.all_gather_object(gathered, "x" * (1 + 600 * rank))
    assert count.item() == 3 and gathered == ["x", "x" * 601]

    torch.manual_seed(rank)
    model = torch.nn.parallel.DistributedDataParallel(torch.nn.Linear(2, 1).cuda())
    model(torch.full((1, 2), float(rank), device="cuda")).sum().backward()
    assert model.module.weight.grad.tolist() == [[0.5, 0.5]]

    # Only rank 0 makes the length up, and rank 1 must know that.
    made_up = (torch.empty(1, 1024, device="cuda").sum(-1) * 9).long()
    length = torch.zeros(1, dtype=torch.long, device="cuda") if rank else made_up
    dist.broadcast(length, 0)
    with notes() as told:
        length.item() if rank else None
    assert told or not rank
    dist.destroy_process_group()


def check_collectives_carry_true_values():
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.start_processes(work, (f"{folder}/store",), 2, start_method="fork")
