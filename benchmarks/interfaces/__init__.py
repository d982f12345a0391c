"""Time each feature through the command line and through Python, each beside a baseline.

`race.py` has the timing, `inputs.py` makes the data, `workflows.py` lists what a user does with
files, and `methods.py` lists what is done with erasers and encoders in Python.
"""
