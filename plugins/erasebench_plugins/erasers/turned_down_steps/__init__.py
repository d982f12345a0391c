"""The parts of `turned-down`, in the order in which they run.

1. `wrapped.py` makes and fits the wrapped eraser.
2. `narrowing.py` keeps the leading principal directions of its output.
3. `noise_mixer.py` replaces a share of what is left with keyed noise.
4. The eraser `certified` rounds that to codes.

`chain.py` joins them into one torch module.
"""
