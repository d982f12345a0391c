"""Run cells in this process, in worker processes or on Dask. The choice changes no score.

A cell is one method on one dataset with one seed, and a job is the work that is left for one cell.
"""
