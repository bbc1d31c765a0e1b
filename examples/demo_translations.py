"""Translate a few sentences in each of a model's directions: python demo_translations.py MODEL"""

import sys

import graftmt

SENTENCES = [
    "You do not have permission to delete this page.",
    "Please enter a valid email address.",
    "The selected images have been added to the collection.",
]

translator = graftmt.load(sys.argv[1])
for sentence in SENTENCES:
    print(f"\nen  {sentence}")
    for direction in translator.directions:
        print(f"{direction.target}  {translator.translate(sentence, direction)}")
