from .core.network import Net
from .steps import evaluate, prepare, remember, train

__all__ = ["Net", "evaluate", "prepare", "remember", "train"]
