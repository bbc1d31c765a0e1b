"""What drift costs in BLEU: python benchmarks/drift_calibration.py OLD NEW --data ... --scale ...

NEW is a model that `graftmt add` made from OLD. Scaling the change in its weights gives models
with any degree of damage. Each is scored on the old directions of --data, by greedy search.
"""

import argparse
from dataclasses import replace

import torch

from graftmt.corpus.sources import Corpus
from graftmt.decoding.engine import Engine
from graftmt.decoding.translator import Translator
from graftmt.evaluation.forced import Probe, drift_probe
from graftmt.evaluation.scores import score_model
from graftmt.languages import Direction
from graftmt.lifelong.texts import CHECK_SENTENCES
from graftmt.models.loading import open_model
from graftmt.models.model import Model
from graftmt.network.devices import pick_device
from graftmt.network.transformer import Transformer
from graftmt.settings import Search

DEVICE, GREEDY = pick_device(None), Search(beam=1)


def scaled(old: Model, new: Model, scale: float) -> Model:
    weights = {name: weight.clone() for name, weight in new.network.state_dict().items()}
    for name, start in old.network.state_dict().items():
        weights[name][: len(start)] = torch.lerp(start, weights[name][: len(start)], scale)
    return replace(new, network=Transformer.from_weights(new.network.shape, weights))


def probe_of(old: Model, direction: Direction, pairs: list[tuple[str, str]]) -> Probe:
    texts = [source for source, _ in pairs[:CHECK_SENTENCES]]
    sources = old.vocabulary.encode_sources(texts, direction)
    targets = [best[0].ids for best in Engine.fast(old, DEVICE).search(sources, direction, GREEDY)]
    teacher = Engine.as_trained(old, DEVICE).predict(sources, targets, direction, 16)
    return drift_probe(direction, sources, targets, teacher)


def bleu(model: Model, direction: Direction, pairs: list[tuple[str, str]]) -> float:
    return score_model(Translator(Engine.fast(model, DEVICE)), direction, pairs, GREEDY).bleu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("old")
    parser.add_argument("new")
    parser.add_argument("--data", nargs="+", required=True, metavar="SRC:TGT=PATH")
    parser.add_argument("--scale", nargs="+", type=float, default=[1.0])
    parser.add_argument("--lines", type=int, default=500, help="of each corpus")
    arguments = parser.parse_args()
    old, new = open_model(arguments.old), open_model(arguments.new)
    print("| Text | Direction | Scale | Drift | Net | BLEU lost |\n|---|---|---|---|---|---|")
    for corpus in map(Corpus.parse, arguments.data):
        direction, pairs = corpus.direction, list(corpus.pairs())[: arguments.lines]
        probe, before = probe_of(old, direction, pairs), bleu(old, direction, pairs)
        for scale in arguments.scale:
            model = scaled(old, new, scale)
            drift, net = probe.drifts(Engine.as_trained(model, DEVICE))
            lost = before - bleu(model, direction, pairs)
            figures = f"{scale:g} | {drift:.1f} | {net:.1f} | {lost:.1f}"
            print(f"| {corpus.paths[0].parent.name} | {direction} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
