"""Where a network runs, and in which number format."""

import ctypes
import platform
from dataclasses import is_dataclass, replace
from functools import cache
from typing import TypeVar, cast

import torch
from torch import Tensor

from graftmt import ranks
from graftmt.errors import GraftError

_M_TRIM_THRESHOLD, _M_MMAP_MAX = -1, -4  # From glibc's malloc.h.
_GLIBC = platform.libc_ver()[0] == "glibc"

_Value = TypeVar("_Value")


def pick_device(name: str | None) -> torch.device:
    """The named device, or else a GPU where there is one."""
    _keep_freed_memory()
    if name is None:
        name = "cuda" if torch.cuda.is_available() else "cpu"
    if name == "cuda" and ranks.count() > 1:
        name = f"cuda:{ranks.local_rank()}"
    gpus = [f"cuda:{index}" for index in range(torch.cuda.device_count())]
    present = ["cpu", "cuda", *gpus] if gpus else ["cpu"]
    if name not in present:
        raise GraftError(f"There is no device '{name}' here. Use --device {' or '.join(present)}.")
    device = torch.device(name)
    if device.index is not None:
        torch.cuda.set_device(device)  # The one whose random numbers training seeds.
    return device


def fast_dtype(device: torch.device) -> torch.dtype:
    """bfloat16 where the hardware multiplies it natively. Never float16, which T5 overflows."""
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = torch.cpu._is_avx512_bf16_supported()
    return torch.bfloat16 if native else torch.float32


def send(value: _Value, device: torch.device) -> _Value:
    """Copy a tensor, or those in dataclasses and tuples, without waiting for the GPU's queue."""
    if device.type == "cpu":
        return value
    if is_dataclass(value) and not isinstance(value, type):
        return replace(value, **{name: send(part, device) for name, part in vars(value).items()})
    if isinstance(value, tuple):
        return cast(_Value, tuple(send(part, device) for part in value))
    if isinstance(value, Tensor):
        return cast(_Value, value.pin_memory().to(device, non_blocking=True))
    return value


def release_freed_memory() -> None:
    """Give back what other threads have freed, which glibc would keep for them alone."""
    if _GLIBC:
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _keep_freed_memory() -> None:
    """Stop glibc from returning each large tensor to the system, to fault it in again next step."""
    if _GLIBC:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_MMAP_MAX, 0)
        mallopt(_M_TRIM_THRESHOLD, 1 << 30)
