"""Uses ``fit``, whose two versions differ in every way that a metric can."""

import gc

import fit
import torch


def main():
    small = fit.prepare(64 << 20)
    torch.cuda.nvtx.mark("prepared")
    del small
    fit.evaluate(torch.empty(48 << 20, dtype=torch.uint8, device="cuda"))
    # Were the recorder to keep a frame's variables, this would still be alive at the peak.
    passing = torch.empty(24 << 20, dtype=torch.uint8, device="cuda")
    torch.cuda.nvtx.mark("passing")
    del passing

    net = fit.Net().cuda()
    optimizer = torch.optim.Adam(net.parameters())
    batch = torch.empty(2048, 1024, device="cuda")
    for _ in range(2):
        fit.train(net, optimizer, batch)
    fit.remember(batch)


gc.disable()  # So that a cycle of the recorder's own would show.
main()
