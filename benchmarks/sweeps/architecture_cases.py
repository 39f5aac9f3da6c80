"""Trains shrunk architectures for one step on the CPU and on the virtual GPU."""

import copy
import functools
import gc
import random

import diffusers
import numpy
import shrinking
import torch
import torch.utils.cpp_extension
import worker
from transformers.models.auto import modeling_auto

TASKS = {
    "text": ("CAUSAL_LM", "MASKED_LM", "SEQ_TO_SEQ_CAUSAL_LM"),
    "vision": ("IMAGE_CLASSIFICATION", "SEMANTIC_SEGMENTATION"),
    "audio": ("AUDIO_CLASSIFICATION", "CTC", "SPEECH_SEQ_2_SEQ"),
}


def drawn(group):
    """The group's architectures in the order of the draw, each with a function that builds it."""
    if group == "diffusion":
        lists = diffusers.models._import_structure.values()
        names = {name for names in lists for name in names if hasattr(diffusers, name)} - {"ModelMixin", "AutoModel"}
        builders = {name: functools.partial(shrinking.diffusers_model, name) for name in names}
    else:
        builders = {}
        for task in TASKS[group]:
            for model_type, name in getattr(modeling_auto, f"MODEL_FOR_{task}_MAPPING_NAMES").items():
                name = name if isinstance(name, str) else name[0]
                builders.setdefault(model_type, functools.partial(shrinking.transformers_model, task, model_type, name))
    order = sorted(builders)
    random.Random(worker.settings["seed"]).shuffle(order)
    return [(f"{group}/{name}", builders[name]) for name in order]


def seed():
    torch.manual_seed(0)
    numpy.random.seed(0)
    random.seed(0)


def train(model, batch):
    """One step. Returns the loss, and the shapes of every module's outputs and of every gradient."""
    seed()
    shapes = []
    for name, module in model.named_modules():
        module.register_forward_hook(
            lambda _, __, output, name=name: shapes.append([name, [list(x.shape) for x in worker.tensors(output)]])
        )
    output = model.train()(**batch)
    loss = getattr(output, "loss", None)
    if loss is None:
        loss = worker.tensors(output)[0].float().square().mean()
    loss.backward()
    shapes += [[name, list(x.grad.shape)] for name, x in model.named_parameters() if x.grad is not None]
    torch.optim.AdamW(model.parameters()).step()
    return loss.detach(), shapes


def on_gpu(model, batch, hollow=False):
    model = copy.deepcopy(model).cuda()
    for parameter in model.parameters() if hollow else ():
        parameter.data = torch.empty_like(parameter)  # unknown, like the activations of a full-size model
    return model, {name: tensor.cuda() for name, tensor in batch.items()}


def on_cpu(build):
    seed()
    model, batches = build()
    for batch in batches[:-1]:
        try:
            return model, batch, *train(copy.deepcopy(model), batch)
        except Exception:
            continue
    return model, batches[-1], *train(copy.deepcopy(model), batches[-1])


def case(build):
    gc.collect()
    try:
        model, batch, expected_loss, expected_shapes = on_cpu(build)
    except Exception as error:
        return {"not drawn": worker.reason(error)}
    result = {"allocations": {}}
    try:
        moved = on_gpu(model, batch)
        with worker.counting_allocations(result["allocations"], "step"):
            loss, shapes = train(*moved)
        if worker.bare is not None:
            return result
        close = torch.allclose(loss.cpu(), expected_loss, rtol=1e-3, atol=1e-5, equal_nan=True)
        result["loss"] = "made up" if worker.is_made_up(loss) else "true" if close else "differs"
        if shapes != expected_shapes:
            first = next(
                (pair for pair in zip(shapes, expected_shapes, strict=False) if pair[0] != pair[1]), "their number"
            )
            result["failure"] = f"shapes differ from the CPU's: {first}"
        train(*on_gpu(model, batch, hollow=True))
    except Exception as error:
        result["failure"] = ("with unknown weights, " if "loss" in result else "") + worker.reason(error)
    return result


def refuse_to_compile(*args, **kwargs):
    raise RuntimeError("a few models would spend minutes compiling their own CUDA kernels")


def main():
    torch.utils.cpp_extension.load = refuse_to_compile
    torch.cuda.init()
    gc.freeze()
    only = worker.settings.get("only")
    for group, count in worker.settings["counts"].items():
        for name, build in drawn(group):
            if count and (not only or name in only):
                worker.attempt(name, functools.partial(case, build))
                count -= name in worker.results and "not drawn" not in worker.results[name]


main()
