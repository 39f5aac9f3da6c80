"""torchvision classifiers trained in fp32 on 86 px images for four steps: what that adds to the card's used memory.

The source counts from NVML's first reading, which a thread takes after the context is made and while the weights are
copied. So the count starts here when the model is on the card.
Each argument is a row, such as ``VGG16_Adam_462``: the model, the optimizer and the batch.
"""

import sys

import torch
from support import fresh, report, unfilled
from torchvision import models

MODELS = {
    "ConvNeXtBase": models.convnext_base,
    "ConvNeXtTiny": models.convnext_tiny,
    "MnasNet": lambda: models.mnasnet1_0(num_classes=10),
    "MobileNetV2": models.mobilenet_v2,
    "MobileNetV3Large": lambda: models.mobilenet_v3_large(num_classes=10),
    "MobileNetV3Small": lambda: models.mobilenet_v3_small(num_classes=10),
    "RegNetX400MF": models.regnet_x_400mf,
    "RegNetY400MF": models.regnet_y_400mf,
    "ResNet101": models.resnet101,
    "ResNet152": models.resnet152,
    "VGG16": models.vgg16,
    "VGG19": models.vgg19,
}


def train(name, kind, batch):
    # RegNet works its widths out in tensors, which the meta device cannot hold.
    model = MODELS[name]().cuda() if name.startswith("RegNet") else unfilled(MODELS[name], torch.float32)
    loaded = torch.cuda.memory_reserved()
    optimizer = getattr(torch.optim, kind)(model.parameters(), lr=1e-3)
    for _ in range(4):
        images = labels = None
        optimizer.zero_grad()
        images = torch.empty(int(batch), 3, 86, 86, device="cuda")
        labels = torch.zeros(int(batch), dtype=torch.long, device="cuda")
        scores = model(images)
        loss = torch.nn.functional.cross_entropy(scores, labels)
        loss.backward()
        optimizer.step()
        _best = scores.max(1)
    return torch.cuda.max_memory_reserved() - loaded


figures = {}
for row in sys.argv[1:]:
    fresh()
    figures[row] = train(*row.split("_"))
report(figures)
