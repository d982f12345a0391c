"""The search of `fit --max-leakage`, for the eraser and setting that keep most within a limit.

`candidates.py` lists the erasers to try, each with a dial. `dial.py` turns one dial, `trials.py`
measures one setting, and `search.py` chooses among all. None of them sees a test row.
"""
