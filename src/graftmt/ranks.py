"""The processes that `torchrun` starts for one command. Without it there is one, rank 0.

Every rank runs the same code on the same batches, and takes its share of each. Rank 0 alone
writes, speaks, and decides whatever could differ between them, such as the time.
"""

import atexit
import os
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import cache
from typing import TYPE_CHECKING, TypeVar, cast

if TYPE_CHECKING:
    from torch import Tensor
    from torch.distributed import ProcessGroup

_PATIENCE = timedelta(days=1)  # The others wait while rank 0 tokenises.

_Value = TypeVar("_Value")


def count() -> int:
    return int(os.environ.get("WORLD_SIZE", 1)) if "RANK" in os.environ else 1


def rank() -> int:
    return int(os.environ["RANK"]) if count() > 1 else 0


def local_rank() -> int:
    """The rank among those on this machine, which is also the number of its GPU."""
    return int(os.environ.get("LOCAL_RANK", 0)) if count() > 1 else 0


def own_share(items: Sequence[_Value]) -> Sequence[_Value]:
    """This rank's stretch of the items, so that `gathered` results follow their order."""
    return items[len(items) * rank() // count() : len(items) * (rank() + 1) // count()]


def gathered(value: _Value) -> list[_Value]:
    """Each rank's value, in rank order, once all have arrived."""
    values = [value] * count()
    if count() > 1:
        from torch import distributed

        distributed.all_gather_object(values, value, _group("gloo"))
    return values


def by_first(action: Callable[[], _Value]) -> _Value:
    """Rank 0 does it while the others wait, and all get its result."""
    return cast(_Value, gathered(action() if rank() == 0 else None)[0])


def add_up(tensor: "Tensor") -> None:
    """Replace a tensor by its sum over the ranks."""
    if count() > 1:
        from torch import distributed

        distributed.all_reduce(tensor, group=_group("nccl" if tensor.is_cuda else "gloo"))


@cache
def _group(backend: str) -> "ProcessGroup":
    from torch import distributed

    if not distributed.is_initialized():
        distributed.init_process_group("gloo", timeout=_PATIENCE)
        atexit.register(distributed.destroy_process_group)
    group: ProcessGroup = distributed.new_group(backend=backend, timeout=_PATIENCE)
    return group
