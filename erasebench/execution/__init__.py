"""Run cells in this process, in worker processes or on Dask. The choice changes no score."""
