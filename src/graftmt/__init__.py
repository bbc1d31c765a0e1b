"""Add a language to a translation model, without the old data and without forgetting."""

import os
from importlib import import_module
from typing import TYPE_CHECKING

from graftmt.errors import GraftError
from graftmt.settings import Pivoting, Search

if TYPE_CHECKING:
    from graftmt.api.evaluating import evaluate
    from graftmt.api.exporting import export
    from graftmt.api.inspecting import inspect
    from graftmt.api.joining import cascade
    from graftmt.api.teaching import add, train
    from graftmt.api.using import fill, info, load, translate
    from graftmt.experiments.running import experiment
    from graftmt.server.serving import serve

__all__ = [
    "GraftError", "Pivoting", "Search",
    "add", "cascade", "evaluate", "experiment", "export", "fill",
    "info", "inspect", "load", "serve", "train", "translate",
]  # fmt: skip

# PyTorch reads these as it loads. Huge pages spare a fault for every 4 kB of fresh memory. Its
# threads otherwise spin for so long that one busy core elsewhere slows a run twentyfold.
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

_MODULES = {
    "add": "api.teaching",
    "train": "api.teaching",
    "cascade": "api.joining",
    "evaluate": "api.evaluating",
    "experiment": "experiments.running",
    "export": "api.exporting",
    "info": "api.using",
    "fill": "api.using",
    "inspect": "api.inspecting",
    "serve": "server.serving",
    "load": "api.using",
    "translate": "api.using",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        """Import each function on first use, so that `graftmt --help` does not wait for torch."""
        if name not in _MODULES:
            raise AttributeError(f"module 'graftmt' has no attribute '{name}'")
        return getattr(import_module(f"graftmt.{_MODULES[name]}"), name)
