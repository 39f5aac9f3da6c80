"""Which CUDA an environment uses, and which of its functions could be called there."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator
from pathlib import Path

_CUDA_NAME = re.compile(rb"(__cuda|cuda|cu|cublas|cudnn|cusparse|cusolver|cufft|curand|cupti|nccl|nvml)[A-Z]\w*")
_NVIDIA_LIBRARY = re.compile(r"lib(cudart|cublas|cublasLt|cusparse|cusolver|cufft|curand|nccl)[-.].*")
_TORCH_LIBRARY = re.compile(r"lib(c10_cuda|torch_cpu|torch_cuda\w*|torch_python|caffe2_nvrtc)\.so")
_SYMBOL = struct.Struct("<IBBHQQ")  # Elf64_Sym
_FUNCTION = 2


def cuda_version(site_packages: Iterable[Path]) -> int | None:
    """12010 where torch was built for CUDA 12.1; ``None`` where there is no CUDA build of torch."""
    for folder in site_packages:
        path = folder / "torch" / "version.py"
        if path.is_file():
            match = re.search(r"^cuda\b.*= *['\"](\d+)\.(\d+)", path.read_text("utf-8", "replace"), re.MULTILINE)
            return int(match[1]) * 1000 + int(match[2]) * 10 if match else None
    return None


def libraries(site_packages: Iterable[Path]) -> list[Path]:
    """PyTorch's CUDA libraries and NVIDIA's, wherever wheels or conda put them, and Triton's driver header."""
    found: dict[str, Path] = {}
    for packages in site_packages:
        for folder in (packages / "torch" / "lib", *sorted(packages.glob("nvidia/*/lib")), packages.parent.parent):
            for path in sorted(folder.glob("lib*.so*")):
                if (_TORCH_LIBRARY.fullmatch(path.name) or _NVIDIA_LIBRARY.fullmatch(path.name)) and path.is_file():
                    found.setdefault(path.resolve().name, path)
        for header in ("triton/backends/nvidia/include/cuda.h", "triton/third_party/cuda/include/cuda.h"):
            if (packages / header).is_file():
                found.setdefault("cuda.h", packages / header)
    return list(found.values())


def cuda_functions(paths: Iterable[Path]) -> set[str]:
    """What PyTorch imports, and all that NVIDIA's libraries offer: other packages' extensions may call any of it."""
    names: set[bytes] = set()
    for path in paths:
        if path.suffix == ".h":  # Triton compiles its launcher against this, as it runs.
            names.update(re.findall(rb"CUDAAPI (cu\w+)\(", path.read_bytes()))
            names.update(re.findall(rb"#define +cu\w+ +(?:\w+\()?(cu\w+)", path.read_bytes()))
            continue
        names.update(_functions(path, defined=bool(_NVIDIA_LIBRARY.fullmatch(path.name))))
        if path.name == "libc10_cuda.so":  # It finds driver functions by name, as it runs.
            names.update(re.findall(rb"(?<=\0)(?:cu|nvml)[A-Z]\w+(?=\0)", path.read_bytes()))
    return {name.decode() for name in names if _CUDA_NAME.fullmatch(name)}


def _functions(path: Path, *, defined: bool) -> Iterator[bytes]:
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    with path.open("rb") as file:
        try:
            elf = ELFFile(file)
            table, strings = (elf.get_section_by_name(name) for name in (".dynsym", ".dynstr"))
        except ELFError:
            return  # A linker script, which nothing loads.
        if table is None or strings is None or elf.elfclass != 64:
            return
        # Decoded here, since pyelftools takes seconds over PyTorch's 30,000 symbols.
        text = strings.data()
        for start, info, _, section, _, _ in _SYMBOL.iter_unpack(table.data()):
            if (section and info & 0xF == _FUNCTION) if defined else not section:
                yield text[start : text.index(b"\0", start)]
