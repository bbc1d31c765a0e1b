"""A translator whose model is a function of a sentence, so that a test decides what it writes."""

import string

import numpy as np

from graftmt.decoding.search import Hypothesis
from graftmt.decoding.translator import Translator
from graftmt.languages import Direction
from graftmt.vocabulary.table import Language, Route, Vocabulary, blank_vocabulary

KNOWN = string.ascii_letters + string.digits + string.punctuation + "▁一二三。।።कखሀለ"


class ByCharacter:
    def split(self, texts):
        return [list(text.replace(" ", "▁")) for text in texts]


class Scripted:
    def __init__(self, function, direction, cut):
        blank, self._function, self._cut, self.seen = blank_vocabulary(), function, cut, []
        pieces = (*blank.pieces, *KNOWN)
        self.reader = self.writer = Vocabulary(
            pieces,
            blank.controls,
            blank.markup,
            {"": ByCharacter()},
            dict.fromkeys(direction, Language("", ())),
            {direction: Route(len(pieces), np.arange(len(pieces)), 1.0)},
        )

    def search(self, sources, direction, settings, advance):
        texts = [self.reader.decode(ids.tolist()) for ids in sources]
        self.seen += texts
        found = self.writer.encode(list(map(self._function, texts)), direction.target)
        return [[Hypothesis(ids, -1.0, self._cut)] for ids in found]


def translator(function=str.upper, direction="en:de", cut=False):
    return Translator(Scripted(function, Direction.parse(direction), cut))
