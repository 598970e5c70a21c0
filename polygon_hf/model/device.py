"""What the hardware is good at."""

import ctypes
import os
import platform
from functools import cache

import numpy as np
import torch

from polygon_hf.errors import PolygonError

PRECISIONS = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def resolve_device(name: str | torch.device | None) -> torch.device:
    if name is None:
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError):
        raise PolygonError(f"The device {name} is not available here. Use cpu or cuda.") from None


def resolve_precision(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the processor has instructions for it, and float32 elsewhere."""
    if name in PRECISIONS:
        return PRECISIONS[name]
    if name != "auto":
        raise PolygonError(f"Unknown precision {name}. Use auto, {', '.join(PRECISIONS)} or int8.")
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        has_instructions = device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
        native = has_instructions and torch.ops.mkldnn._is_mkldnn_bf16_supported()  # oneDNN may be held to fewer
    return torch.bfloat16 if native else torch.float32


def to_device(values: np.ndarray, device: torch.device) -> torch.Tensor:
    """Only CUDA may copy without waiting: on Apple's processors that can read memory which has been freed."""
    return torch.from_numpy(values).to(device, non_blocking=device.type == "cuda")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def release_memory() -> None:
    """Hand back the heap's holes. Tensors of ever-changing sizes would leave gigabytes of them."""
    if libc := _glibc():
        libc.malloc_trim(0)


def tune_process() -> None:
    """Stop glibc from handing back memory that the next step needs.

    This affects the whole process, so commands call it and the library does not.
    """
    if libc := _glibc():
        trim_threshold, mmap_threshold = -1, -3  # from malloc.h
        libc.mallopt(trim_threshold, 512 << 20)
        libc.mallopt(mmap_threshold, 32 << 20)
