"""The methods of `add`: what each trains on beside the new pairs, and what it needs for that."""

from collections.abc import Callable
from dataclasses import dataclass

from graftmt.languages import Direction
from graftmt.lifelong import needs, paper
from graftmt.lifelong.distill import distill
from graftmt.lifelong.needs import Need
from graftmt.lifelong.rehearsal import Rehearsal
from graftmt.lifelong.replay import Replay
from graftmt.settings import MethodName
from graftmt.training.loop import Lesson


@dataclass(frozen=True)
class Method:
    lessons: Callable[[Rehearsal], list[Lesson]] = lambda _: []
    need: Need = lambda _: None
    options: tuple[str, ...] = ()  # Those of `add` that are not for every method.
    for_reverse: MethodName | None = None  # The method that brings the reverse model up to date.


def _in_full(
    replays: Callable[[Rehearsal, Direction], list[Replay]],
) -> Callable[[Rehearsal], list[Lesson]]:
    return lambda rehearsal: [
        paper.as_data(rehearsal, old, replays(rehearsal, old)) for old in rehearsal.old
    ]


_BEAM = ("--teacher-beam",)
METHODS: dict[MethodName, Method] = {
    "distill": Method(distill, needs.something_to_rehearse, for_reverse="distill"),
    "adapter": Method(need=needs.one_stack_of_adapters),
    "multi-distill": Method(
        _in_full(paper.multi_distill), needs.sources_in_corpus, (*_BEAM, "--k-best")
    ),
    "pseudo-input": Method(_in_full(paper.pseudo_input), options=_BEAM),
    "reverse-teacher": Method(
        _in_full(paper.reverse_teacher), needs.way_back, _BEAM, for_reverse="multi-distill"
    ),
    "fine-tune": Method(),
    "ewc": Method(need=needs.fisher_information, options=("--ewc-strength",)),
    "direct-distill": Method(_in_full(paper.direct_distill), options=_BEAM),
}
