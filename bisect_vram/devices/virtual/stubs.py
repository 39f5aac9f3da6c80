"""C for the CUDA functions that the library's source does not define."""

from __future__ import annotations

import fnmatch
import re
from collections.abc import Iterable

from . import calls

_NOT_SUPPORTED = {"nvml": 3, "nccl": 5, "cupt": 15}  # by the start of the name
_CUDA_NOT_SUPPORTED = 801


def stub_source(functions: Iterable[str]) -> str:
    """One stub for each function that is not passed on. They are weak, so the real source wins where it has one."""
    safe = " ".join(calls.SAFE_TO_IGNORE.values()).split()
    is_safe, is_passed_on, must_answer = map(_matcher, (safe, calls.PASSED_ON.split(), calls.MUST_ANSWER.split()))
    is_kernel = _matcher(calls.KERNELS.split())
    names = sorted({*functions, *filter(str.isidentifier, safe)})
    stubs = _workspace_stubs(names) | _factorisation_stubs(names)
    for name in names:
        if name in stubs or is_passed_on.match(name):
            continue
        status = _NOT_SUPPORTED.get(name[:4], _CUDA_NOT_SUPPORTED) if must_answer.match(name) else 0
        harmless = f"KERNEL({name})" if is_kernel.match(name) else f"IGNORED({name})"
        stubs[name] = harmless if is_safe.match(name) else f"UNKNOWN({name}, {status})"
    return "\n".join(['#include "stubs.h"', *stubs.values(), ""])


def _workspace_stubs(names: list[str]) -> dict[str, str]:
    stubs = {}
    for library, questions in calls.NO_WORKSPACE.items():
        for pattern, where in questions.items():
            kind, positions = ("int", [where]) if isinstance(where, int) else ("size_t", where)
            parameters = ", ".join(f"{kind} *p{position}" for position in range(max(positions) + 1))
            answers = " = ".join(f"*p{position}" for position in positions)
            for name in fnmatch.filter(names, pattern):
                stubs[name] = f'STUB long {name}({parameters}) {{ {answers} = 0; return no_workspace("{library}"); }}'
    return stubs


def _factorisation_stubs(names: list[str]) -> dict[str, str]:
    stubs = {}
    for pattern, (info, length) in calls.REPORT_SUCCESS.items():
        parameters = ", ".join(f"long p{position}" for position in range((length or info) + 1))
        count = f"p{length}" if length else "1"
        for name in fnmatch.filter(names, pattern):
            stubs[name] = f"STUB long {name}({parameters}) {{ return went_well((int *)p{info}, {count}); }}"
    return stubs


def _matcher(patterns: Iterable[str]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)))
