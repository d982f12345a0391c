"""The audit behind the leakage metrics, and the code that the attackers share.

`attacks.py` lists who attacks what, `runner.py` runs that list, and `attempts.py` scores it.
"""
