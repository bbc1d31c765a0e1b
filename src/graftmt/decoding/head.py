"""The output layer of one direction."""

import torch
from torch import Tensor
from torch.nn import functional

from graftmt.network.quantized import Int8Linear
from graftmt.network.transformer import Transformer
from graftmt.vocabulary.table import Ids

_BLOCK = 64
_CPU_CHUNK, _GPU_CHUNK = 1 << 21, 1 << 28  # Logits at a time: a CPU's should stay in its cache.


class Head:
    """Scores the rows that a direction may write, normalised over those rows alone."""

    def __init__(self, network: Transformer, writable: Ids, int8: bool = False) -> None:
        self._width = len(writable)
        rows = torch.tensor(writable, dtype=torch.long, device=network.device)
        self._rows = functional.pad(rows, (0, -len(rows) % _BLOCK))
        with torch.no_grad():
            weight = network.output_rows(self._rows)
        if int8:
            # A few of T5's columns dwarf the rest, and standardising them cuts int8's error
            # fortyfold. A softmax ignores their means, and the states take over their spreads.
            weight -= weight.mean(0)
            self._spreads = torch.linalg.vector_norm(weight, dim=0).clamp_(min=1e-12)
            weight /= self._spreads
        self._layer = Int8Linear(weight) if int8 else weight
        logits = _GPU_CHUNK if weight.is_cuda else _CPU_CHUNK
        self._chunk = max(logits // len(weight) // 64, 1) * 64

    def best(self, states: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """The log-probabilities and rows [N, count] of the likeliest pieces, best first."""
        found = [self._best(chunk, count) for chunk in states.split(self._chunk)]
        scores, columns = (torch.cat(parts) for parts in zip(*found, strict=True))
        return scores, self._rows[columns]

    def _best(self, states: Tensor, count: int) -> tuple[Tensor, Tensor]:
        if isinstance(self._layer, Int8Linear):
            logits, scales = self._layer.unscaled(states * self._spreads)
        else:
            logits, scales = functional.linear(states, self._layer), None
        logits[:, self._width :] = -torch.inf
        scores = logits.log_softmax(1, dtype=torch.float32) if scales is None else logits
        # The best pieces lie in the blocks with the highest peaks, and a maximum is far cheaper
        # than a top-k. Blocks are strided, since a maximum across rows of memory vectorises best.
        blocks = scores.view(len(scores), _BLOCK, -1)
        number, peaks = blocks.shape[2], blocks.amax(1)
        chosen = peaks.topk(min(count, number)).indices
        inside = blocks.gather(2, chosen[:, None].expand(-1, _BLOCK, -1)).flatten(1)
        if scales is not None:
            # Each other block counts by its peak alone, which moves a score by about 0.01.
            others = peaks.scatter_(1, chosen, -torch.inf)
            normalised = torch.cat([inside, others], 1).mul_(scales).log_softmax(1)
            inside = normalised[:, : inside.shape[1]]
        top, places = inside.topk(count)
        columns = places // chosen.shape[1] * number + chosen.gather(1, places % chosen.shape[1])
        return top, columns
