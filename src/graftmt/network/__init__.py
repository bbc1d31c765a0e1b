"""The one Transformer, and the arithmetic around it.

Shapes, throughout the package:

    B  sentences    S  source length    T  target length    K  beam width
    N  packed rows: one for each real token, or live hypothesis (see `Layout`)
    D  model width  H  heads            W  width of a head
    V  rows of the vocabulary
"""
