from .steps import Net, evaluate, prepare, remember, train

__all__ = ["Net", "evaluate", "prepare", "remember", "train"]
