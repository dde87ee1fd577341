"""Which device to compute on, and in which precision."""

import os
from dataclasses import dataclass, field

import torch

from kgvqa.errors import InputError, first_line
from kgvqa.team import Team, join_team


@dataclass(frozen=True)
class Hardware:
    device: torch.device
    dtype: torch.dtype
    team: Team = field(default_factory=Team)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.device.type, torch.bfloat16, enabled=self.dtype == torch.bfloat16)


def choose_hardware(device: str = "auto", precision: str = "auto", *, in_team: bool = False) -> Hardware:
    """By default a GPU if there is one, and bf16 only where it is native: emulated, it is far slower than fp32.

    With `in_team`, a process that torchrun started joins the others, and takes a GPU of its own.
    """
    if device == "auto":
        device = "cuda" if torch.cuda.is_available() else "cpu"
    if in_team and device == "cuda":
        device = f"cuda:{os.environ.get('LOCAL_RANK', 0)}"
    try:
        chosen = torch.empty(0, device=device).device
    except (RuntimeError, AssertionError) as error:
        raise InputError(f"Cannot use device {device!r} ({first_line(error)}). Try --device cpu.") from error
    bf16 = _has_native_bf16(chosen) if precision == "auto" else precision == "bf16"
    if in_team and chosen.type == "cuda":
        torch.cuda.set_device(chosen)
    return Hardware(chosen, torch.bfloat16 if bf16 else torch.float32, join_team(chosen.type) if in_team else Team())


def _has_native_bf16(device: torch.device) -> bool:
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return device.type == "cpu" and bool(torch.cpu._is_avx512_bf16_supported())
