"""Golden numbers: a few recorded results for each built-in, which only a new revision may change.

Each built-in has a *key*, which is its role and its name, such as "eraser leace". It is measured on
a few *cases*, each of which gives a short list of numbers. Its *entry* in scores.json holds those
cases, and the revision at which they were recorded.
"""
