"""Where cells run: in this process, in workers, or on Dask. None of it changes a score."""
