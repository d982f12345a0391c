"""What the tables of an overall ranking say about its modalities, which are its kinds of data.

Each function gives nothing for a ranking whose datasets are all of one modality.
"""

from erasebench.ranking.overall import OverallRanking
from erasebench.ranking.standings import MethodResults
from erasebench.render.builders.common import Display, rank_value
from erasebench.render.table import Column, ColumnKind, Rank
from erasebench.results.notes import Note, NoteKind

# A summary names at most so many methods that share the lead.
_MOST_LEADERS = 3


def modality_columns(overall: OverallRanking, merit_key: str) -> dict[Column, OverallRanking]:
    """Return a column of ranks for each modality, with the ranking that it shows.

    `merit_key` names what methods are ranked by in CSV and in the data frame, such as "score".
    """
    return {
        Column(name, ColumnKind.MODALITY, key=f"{merit_key}[all {name}]", is_text=True): ranking
        for name, ranking in overall.by_modality.items()
    }


def modality_rank(ranking: OverallRanking, label: str) -> Rank | str:
    """Return a method's rank on one modality, with its mean there. It is "" if it did not run."""
    entry = ranking.entry(label)
    if entry is None:
        return ""
    rank = rank_value(entry.method, entry.standing)
    return Rank(rank.ranks, rank.reason, merit=entry.standing.score)


def weighting_clause(overall: OverallRanking) -> str:
    """Return the end of a caption's sentence on the mean, which says how the datasets weigh."""
    return " (each kind of data weighs the same)" if overall.by_modality else ""


def membership_notes(overall: OverallRanking) -> list[Note]:
    """Return a note that lists each modality's datasets, and explains the modalities' columns."""
    if not overall.by_modality:
        return []
    members = [
        f"{name} ({', '.join(dataset.newest.dataset_entry for dataset in ranking.datasets)})"
        for name, ranking in overall.by_modality.items()
    ]
    text = (
        f"The mean is taken within each kind of data, and then over the kinds: {'; '.join(members)}"
        ". A kind's column has the ranks on that kind alone."
    )
    return [Note(NoteKind.RANKING, text)]


def standing_notes(overall: OverallRanking, display: Display) -> list[Note]:
    """Return notes on who leads each modality, and on where each highlighted method stands there.

    A narrow summary has no room for the modalities' columns, but it always has these notes.
    """
    texts = [_leaders_text(overall)]
    for entry in overall.entries:
        if display.highlights(entry.method):
            texts.append(_ranks_text(overall, entry.method))
    return [Note(NoteKind.RANKING, text) for text in texts if text]


def _leaders_text(overall: OverallRanking) -> str:
    """Name, for each modality, the methods that no other is clearly ahead of."""
    sentences = []
    for modality, ranking in overall.by_modality.items():
        names = [
            entry.method.name
            for entry in ranking.leaders
            if entry.standing.ranks and entry.standing.ranks[0] == 1
        ]
        if len(names) > _MOST_LEADERS:
            n_named = _MOST_LEADERS - 1
            names = [*names[:n_named], f"{len(names) - n_named} more"]
        if names:
            sentences.append(f"First on {modality}: {', '.join(names)}.")
    return " ".join(sentences)


def _ranks_text(overall: OverallRanking, method: MethodResults) -> str:
    """Say which rank a method has on each modality, or return "" if it has none."""
    ranks = []
    for modality, ranking in overall.by_modality.items():
        entry = ranking.entry(method.label)
        if entry and entry.standing.ranks:
            best, worst = entry.standing.ranks
            rank = str(best) if best == worst else f"{best} to {worst}"
            ranks.append(f"{rank} on {modality}")
    return f"{method.name} has rank {', '.join(ranks)}." if ranks else ""
