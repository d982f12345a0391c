"""`audit --model` without `--erased`: erase new rows with a saved eraser, and check the result.

`audit.py` is the workflow. `record.py` holds what the eraser's file remembers, `reading.py` reads
the new rows with it, and `audit_doubts.py` looks for reasons why a pass could be wrong.
"""
