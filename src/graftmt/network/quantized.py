"""Linear layers in 8-bit integers, for translating on a CPU."""

import platform

import torch
from torch import Tensor, nn

from graftmt.network.layers import Linear
from graftmt.network.transformer import Transformer

_ZERO = 128  # oneDNN's fast kernels take unsigned activations.


class Int8Linear(nn.Module):
    """Every input row has a scale of its own, so that batch mates cannot change a result."""

    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        # Without VNNI, pairs of products are summed in 16 bits, which 8-bit weights overflow.
        levels = 127 if torch.cpu._is_vnni_supported() else 63
        weight = weight.detach()
        self._scales = _row_peaks(weight).squeeze(1) / levels
        whole = (weight / self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        peaks = _row_peaks(x)
        # Conversion truncates, so half a step more makes it round. By way of int32 it vectorises.
        whole = (x * (127 / peaks)).add_(_ZERO + 0.5).to(torch.int32).to(torch.uint8)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            whole, 1 / 127, _ZERO, self._packed, self._scales, self._zeros,
            None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product.mul_(peaks)


def int8_pays(network: Transformer) -> bool:
    """Whether there are fast kernels, and layers wide enough to repay quantising their inputs."""
    x86 = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
    return x86 and network.device.type == "cpu" and network.shape.width >= 256


def quantize(network: Transformer) -> None:
    """Swap a float32 network's linear layers for `Int8Linear`."""
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, Linear):
                setattr(module, name, Int8Linear(child.weight))


def _row_peaks(x: Tensor) -> Tensor:
    return x.abs().amax(1, keepdim=True).clamp_(min=1e-12)
