"""A script that prints the cards as the CUDA driver lists them. With ``--make-context`` it also uses the first."""

from __future__ import annotations

import ctypes
import json
import sys
import uuid
from typing import Any

_CAPABILITY_ATTRIBUTES = (75, 76)
_INTEGRATED_ATTRIBUTE = 18


def main() -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def ask(function: str, answer: Any, *arguments: int) -> Any:
        if status := getattr(driver, function)(ctypes.byref(answer), *arguments):
            sys.exit(f"{function} failed with {status}")
        return answer

    if status := driver.cuInit(0):
        sys.exit(f"cuInit failed with {status}")
    cards = []
    for index in range(ask("cuDeviceGetCount", ctypes.c_int()).value):
        device = ask("cuDeviceGet", ctypes.c_int(), index).value
        card = {
            "uuid": f"GPU-{uuid.UUID(bytes=ask('cuDeviceGetUuid', ctypes.create_string_buffer(16), device).raw)}",
            "name": ask("cuDeviceGetName", ctypes.create_string_buffer(256), 256, device).value.decode(),
            "capability": [
                ask("cuDeviceGetAttribute", ctypes.c_int(), n, device).value for n in _CAPABILITY_ATTRIBUTES
            ],
            "memory": ask("cuDeviceTotalMem_v2", ctypes.c_size_t(), device).value,
            "integrated": ask("cuDeviceGetAttribute", ctypes.c_int(), _INTEGRATED_ATTRIBUTE, device).value == 1,
        }
        if index == 0 and "--make-context" in sys.argv:
            ask("cuDevicePrimaryCtxRetain", ctypes.c_void_p(), device)
        cards.append(card)
    print(json.dumps({"cards": cards, "cuda": ask("cuDriverGetVersion", ctypes.c_int()).value}))


if __name__ == "__main__":
    main()
