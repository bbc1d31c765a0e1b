"""Linear layers in 8-bit integers, for translating on a CPU."""

import platform

import torch
from torch import Tensor, nn

from graftmt.network.layers import FeedForward, Linear
from graftmt.network.transformer import Transformer

# Added to a float32, this leaves the nearest whole number in its lowest bits.
_ROUNDER = 2.0**23


class Int8Linear(nn.Module):
    """Every input row has a scale of its own, so that batch mates cannot change a result."""

    def __init__(
        self, weight: Tensor, bias: Tensor | None = None, signed_input: bool = True
    ) -> None:
        super().__init__()
        self._bias = None if bias is None else bias.detach()
        # oneDNN's fast kernels take unsigned activations.
        self._zero, self._levels = (128, 127) if signed_input else (0, 255)
        # A whole row, since `addcmul` does not vectorise with two operands that are constant in it.
        self._rounder = torch.full((weight.shape[1],), _ROUNDER + self._zero)
        weight = weight.detach()
        peaks = _row_peaks(weight.abs())
        if not torch.cpu._is_vnni_supported():
            # Neighbours' products are then summed in 16 bits, so their weights share one range.
            peaks = peaks.maximum(_row_peaks((weight[:, :-1:2] + weight[:, 1::2]).abs()))
        self._scales = peaks.squeeze(1) / 127
        whole = (weight / self._scales[:, None]).round_().to(torch.int8)
        self._packed = torch.ops.onednn.qlinear_prepack(whole, None)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def forward(self, x: Tensor) -> Tensor:
        product, scales = self.unscaled(x)
        if self._bias is None:
            return product.mul_(scales)
        return torch.addcmul(self._bias, product, scales, out=product)

    def unscaled(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The output, and the positive factors [N, 1] by which its rows are yet to be scaled."""
        peaks = _row_peaks(x.abs() if self._zero else x)
        rounded = torch.addcmul(self._rounder, x, peaks.reciprocal(), value=self._levels)
        product: Tensor = torch.ops.onednn.qlinear_pointwise(
            rounded.view(torch.int32).to(torch.uint8), 1 / self._levels, self._zero,
            self._packed, self._scales, self._zeros, None, 1.0, 0, torch.float32, "none", [], "",
        )  # fmt: skip
        return product, peaks


def int8_pays(network: Transformer) -> bool:
    """Whether there are fast kernels, and layers wide enough to repay quantising their inputs."""
    x86 = platform.machine().lower() in ("x86_64", "amd64") and torch.backends.mkldnn.is_available()
    narrowest = 128 if torch.cpu._is_vnni_supported() else 512
    return x86 and network.device.type == "cpu" and network.shape.width >= narrowest


def quantize(network: Transformer) -> None:
    """Swap a float32 network's linear layers for `Int8Linear`."""
    rectifies = network.shape.activation == "relu" and not network.shape.gated
    for module in list(network.modules()):
        for name, child in module.named_children():
            if isinstance(child, Linear):
                after_relu = rectifies and isinstance(module, FeedForward) and name == "output"
                setattr(
                    module, name, Int8Linear(child.weight, child.bias, signed_input=not after_relu)
                )


def _row_peaks(x: Tensor) -> Tensor:
    return x.amax(1, keepdim=True).clamp_(min=1e-12)
