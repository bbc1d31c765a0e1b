"""Choosing the method of `add`, or checking the user's choice, before any work."""

from collections.abc import Collection, Sequence

import torch

from graftmt.decoding.engine import Engine
from graftmt.errors import GraftError
from graftmt.languages import Direction
from graftmt.lifelong.methods import METHODS
from graftmt.lifelong.rehearsal import GREEDY
from graftmt.lifelong.request import Request
from graftmt.lifelong.texts import FEWEST_CHECKED, GENERAL
from graftmt.progress import say
from graftmt.ranks import by_first
from graftmt.settings import MethodName

MOST_REHEARSED = 32  # Old directions. They share one batch, so more would each come up too rarely.
_MOST_CHECKED = 256
_TRIAL_SENTENCES, _LONGEST_TRIAL = 24, 64


def settle_method(
    request: Request, wanted: MethodName, referenced: Collection[Direction], device: torch.device
) -> MethodName:
    """The method to use. `referenced` directions have references to be checked on."""
    for text in request.texts:
        if not any(request.serves(text.language, old) for old in request.base.directions):
            sources = sorted({old.source for old in request.base.directions})
            raise GraftError(
                f"No direction of the model starts from {text.language}, so {text.path} "
                f"is of no use. Give --text in {' or '.join(sources) or 'no language'}."
            )
    method = wanted
    if wanted == "auto":
        obstacle = by_first(lambda: _against_distilling(request, referenced, device))
        method = "adapter" if obstacle else "distill"
        reason = obstacle or "every old direction can be rehearsed and checked."
        say(f"Using --method {method}: {reason}")
    if request.base.adapters and method != "adapter":
        raise GraftError(
            f"{method} would change the weights that the model's adapters rest on. "
            "A model with adapters grows only by adapters: leave out --method."
        )
    if method != "adapter" and len(request.old) > _MOST_CHECKED:
        raise GraftError(
            f"{method} would put {len(request.old):,} old directions at risk, too many to check. "
            "Leave out --method, or name those to keep, as in MODEL@en:de,de:en."
        )
    if lack := METHODS[method].need(request):
        raise GraftError(lack)
    if adapted := ", ".join(map(str, request.adapted)):
        say(f"The model has {adapted} already, and adapts to the new pairs.")
    return method


def _against_distilling(
    request: Request, referenced: Collection[Direction], device: torch.device
) -> str | None:
    if request.base.adapters:
        return "a model with adapters grows only by adapters."
    if len(request.old) > MOST_REHEARSED:
        return f"{len(request.old):,} old directions are too many to rehearse and check."
    for old in request.old:
        checkable = any(
            len(text.check) >= FEWEST_CHECKED
            # A home-trained model's domain may be far from the general text's.
            and (text.kind != GENERAL or request.base.pretrained)
            for text in request.texts_for(old)
        )
        if not checkable and not (request.can_gloss(old) and old in referenced):
            return (
                f"there is too little text to rehearse and check {old} on. With a thousand "
                f"sentences in --text {old.source}=PATH, the model could be distilled."
            )
    for teacher in request.teachers:
        engine = Engine.fast(teacher, device)
        for direction in teacher.directions:
            texts = (text.check for text in request.excerpts if text.language == direction.source)
            sample = next(filter(None, texts), None)
            if sample and direction not in request.taught and _fails(engine, direction, sample):
                return f"the model is no sound teacher of {direction}: it copies, loops or is mute."
    return None


def _fails(engine: Engine, direction: Direction, sample: Sequence[str]) -> bool:
    """Whether most of some translations are plainly none."""
    encoded = engine.vocabulary.encode_sources(sample[:_TRIAL_SENTENCES], direction)
    sources, decode = [ids[:_LONGEST_TRIAL] for ids in encoded], engine.vocabulary.decode
    failures = sum(
        best.cut or decode(best.ids.tolist()) in ("", decode(source.tolist()))
        for source, (best,) in zip(sources, engine.search(sources, direction, GREEDY), strict=True)
    )
    return failures > len(sources) / 2
