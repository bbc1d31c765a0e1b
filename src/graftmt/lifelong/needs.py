"""What methods need. Each function gives the cause and the remedy if a request lacks it."""

from collections.abc import Callable

from graftmt.lifelong.request import Request

Need = Callable[[Request], str | None]


def something_to_rehearse(request: Request) -> str | None:
    for old in request.old:
        if not request.texts_for(old) and not request.can_gloss(old):
            return (
                f"{old} would be forgotten, for there is no text to rehearse it on. Give --text "
                f"{old.source}=PATH: a thousand sentences, with no translations. "
                "Or use --method adapter."
            )
    return None


def sources_in_corpus(request: Request) -> str | None:
    for old in request.old:
        if not request.in_corpus(old.source):
            return (
                f"multi-distill would forget {old}, for the new corpus has no {old.source} side "
                "to rehearse it on. Leave out --method."
            )
    return None


def way_back(request: Request) -> str | None:
    for old in request.old:
        if not request.in_corpus(old.target):
            return (
                f"reverse-teacher would forget {old}, for the new corpus has no {old.target} side "
                "to translate back. Leave out --method."
            )
        if old.turned() not in request.teachable:
            return (
                f"reverse-teacher needs a model for {old.turned()}, and this one holds none. "
                "Make the first model with `graftmt train --reverse`, and grow it by "
                "reverse-teacher or distill. Or leave out --method."
            )
    return None


def fisher_information(request: Request) -> str | None:
    if request.base.fisher is None:
        return (
            "ewc needs the Fisher information of the old tasks, and this model holds none. Make "
            "the first model with `graftmt train --fisher`, and grow it by ewc alone."
        )
    return None


def one_stack_of_adapters(request: Request) -> str | None:
    if len(set(map(request.base.adapters_of, request.taught))) > 1:
        return (
            f"{' and '.join(map(str, request.taught))} would start from different adapters. "
            "Add each in a run of its own."
        )
    return None
