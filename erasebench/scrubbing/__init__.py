"""Erase a concept from the hidden states of any torch model, through forward hooks.

`scrubber.py` is the public face. `sites.py` names where in a model the edits go, and
`edit_hooks.py` applies them. To fit an eraser, `corpus.py` batches the user's texts, and
`states.py` collects their hidden states.
"""
