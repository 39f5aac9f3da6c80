"""A worker does the work, and is terminated. On a small card it runs out of memory, and catches the error."""

import multiprocessing


def fill(count):
    import torch

    kept = []
    try:
        for _ in range(count):
            kept.append(torch.empty(3 << 30, dtype=torch.uint8, device="cuda"))
    except torch.cuda.OutOfMemoryError:
        print("skipped")


if __name__ == "__main__":
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        pool.map(fill, [3])
