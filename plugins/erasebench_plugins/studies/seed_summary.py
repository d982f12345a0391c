"""Summarise a study's measurements over its seeds."""

import pandas as pd


def format_mean(values: "pd.Series[float]", number_format: str) -> str:
    """Return the mean of the seeds' values as text, with ± their standard deviation if several."""
    mean = format(values.mean(), number_format)
    if len(values) == 1:
        return mean
    return f"{mean} ± {format(values.std(), number_format)}"
