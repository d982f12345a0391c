"""Leaderboards as one data frame."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from erasebench.ranking.observations import Observation
from erasebench.ranking.table import Figure, Standing, Table


def as_frame(tables: Sequence[Table], seen: Sequence[Observation] = ()) -> pd.DataFrame:
    records = [asdict(each) for each in seen]
    for table in (each for each in tables if each.is_of_dataset or each.caption):
        for row in table.rows:
            standing = row.standing or Standing(Figure(None))
            best, worst = standing.places or (None, None)
            scores = [score for seed in row.scores.values() for score in seed.values()]
            means = [*zip(table.columns, row.figures, strict=True)]
            quoted = means if table.groups else []
            records.append(
                {
                    "dataset": table.subject,
                    "eraser": row.label,
                    "place": best,
                    "worst_place": worst,
                    "score": standing.score.mean,
                    **{column.label: figure.mean for column, figure in means},
                    **{f"{e.label} (the paper's)": figure.published for e, figure in quoted},
                    **({"does_harm": standing.score.harms} if table.product else {}),
                    "section": row.section,
                    "tuned": bool(row.eraser.tuning),
                    "seeds": row.seeds,
                    "status": row.status,
                    "reason": " ".join(
                        dict.fromkeys(each.reason for each in scores if each.reason)
                    ),
                    "protocol": table.sample.protocol,
                }
            )
    frame = pd.DataFrame(records)
    types = {"place": "Int64", "worst_place": "Int64", "labels": "Int64", "score": "float64"}
    frame = frame.astype({name: each for name, each in types.items() if name in frame})
    frame.attrs["notes"] = [note for table in tables for note in table.notes]
    return frame
