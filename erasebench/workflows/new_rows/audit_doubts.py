"""Find the reasons why an audit of new rows could pass wrongly, or could mislead.

A *doubt* keeps any limit on leakage from being met. A *warning* does not. `fit` is what the saved
eraser remembers, and `user_data` holds the new rows.
"""

from erasebench.arrays import Array
from erasebench.formats.columns.categories import MOST_CATEGORIES
from erasebench.formats.columns.values import column_as_strings
from erasebench.formats.names import normalise_text
from erasebench.formats.own.row_sketch import overlap_with
from erasebench.formats.own.user_data import UserData
from erasebench.results.audit import Audit
from erasebench.results.audit_comparison import Comparison
from erasebench.results.protocols import PROTOCOL
from erasebench.text.wording import format_list
from erasebench.workflows.audit_checks import look_like_train_rows
from erasebench.workflows.new_rows.record import FitRecord
from erasebench.workflows.saved_split import split_key
from erasebench.workflows.setup import train_rows

# Attackers are weaker than those of the stored audit with less than this share of their rows.
_FEWER_ROWS = 0.75
_GIVE_NEW_ROWS = (
    "Give only rows that came after the fit. To audit the fit's own file, give the output of "
    "`apply` as --erased."
)
# For each compared figure, the change that is for the worse, and the words for it.
_WORSE = {
    "leakage": ("higher", "leakage is higher"),
    "retention": ("lower", "retention is lower"),
    "task_score": ("lower", "the task's score is lower"),
}


def doubts_on_rows(fit: FitRecord, user_data: UserData, Z: Array) -> list[str]:
    """Return the doubts that the rows raise before any attack. `Z` holds their erased form."""
    doubts = _old_row_doubts(fit, user_data, Z)
    if fit.audit is None or not fit.is_its_concept(user_data.columns.concept):
        return doubts
    missing = _classes_not_in(fit.audit.classes, _classes_of(user_data))
    if missing and user_data.concept.classes:
        doubts.append(
            f"No new row has these classes of the fit, so nothing is known of them: "
            f"{format_list(missing)}. Give rows of every class, spelt as at the fit."
        )
    return doubts


def doubts_on_attackers(fit: FitRecord, comparison: Comparison, limit: float | None) -> list[str]:
    """Return a doubt if the attackers had fewer rows than at the fit, and more may break the limit.

    That is so if the stored audit is itself above the limit, or if leakage has risen all the same.
    """
    leakage = comparison.figures.get("leakage")
    if not (fit.audit and leakage and limit is not None and _has_fewer_rows(comparison)):
        return []
    found = [
        reading.leakage
        for reading in fit.audit.readings
        if reading.is_beyond_luck and reading.scope not in ("column", "file")
        if not reading.is_of_file
    ]
    if max(found, default=0) > limit:
        return [
            f"The stored audit found a leakage of {max(found):.3f}, and attackers with fewer rows "
            "cannot overrule it. Give as many labelled rows as the fit had."
        ]
    if leakage.change == "higher":
        return [
            "Attackers with fewer rows than at the fit found more leakage, so those with as many "
            "may find far more. Give as many labelled rows as the fit had, or fit again."
        ]
    return []


def warnings_on_record(fit: FitRecord, user_data: UserData) -> list[str]:
    """Return warnings on what the eraser's file lacks, and on how the labels differ from its."""
    warnings = []
    if fit.recipe.sketch is None:
        warnings.append(
            f"{fit.name} records neither its rows nor any --group or --by. This audit holds only "
            "if the eraser saw none of these rows, and if you gave those flags as for its fit."
        )
    if fit.audit is None:
        return warnings
    if fit.audit.protocol < PROTOCOL:
        warnings.append(
            f"The stored audit is of protocol {fit.audit.protocol}, which can understate leakage."
        )
    if not fit.is_its_concept(user_data.columns.concept):
        return [
            *warnings,
            f"{fit.name} was fitted to erase {' & '.join(fit.recipe.concept)}, and this audit is "
            f"of {user_data.concept_name}. So it is not compared with the stored one.",
        ]
    new_classes = _classes_not_in(_classes_of(user_data), fit.audit.classes)
    if new_classes and fit.audit.classes:
        warnings.append(
            f"The eraser was not fitted to hide these classes: {format_list(new_classes)}. They "
            "are audited like the others."
        )
    return warnings


def warnings_on_categories(user_data: UserData) -> list[str]:
    """Return a warning for each column with categories that the fit did not have.

    Such a row gets 0 in all of the column's features. No train row did, so the eraser may leak.
    """
    if user_data.other_columns is None:
        return []
    warnings = []
    for column, known in user_data.recipe.categories.items():
        unseen = sorted(set(column_as_strings(user_data.other_columns, column)) - set(known))
        # If the fit kept only the commonest categories, it had such rows too.
        if unseen and len(known) < MOST_CATEGORIES:
            warnings.append(
                f"The eraser never saw these values of {column}, and may not hide the concept in "
                f"their rows: {format_list([repr(value) for value in unseen])}."
            )
    return warnings


def warnings_on_changes(audit: Audit, comparison: Comparison, *, is_proof: bool) -> list[str]:
    """Return warnings on figures that changed for the worse, and on attackers with fewer rows."""
    warnings = []
    changes = [
        words
        for key, (change, words) in _WORSE.items()
        if key in comparison.figures and comparison.figures[key].change == change
    ]
    if changes:
        warnings.append(f"Beyond the intervals of the stored audit, {format_list(changes)}.")
    # A proof holds for any number of labelled rows.
    if _has_fewer_rows(comparison) and audit.whole and not is_proof:
        warnings.append(
            f"Attackers had {comparison.labelled_rows:,} labelled rows, against "
            f"{comparison.stored_labelled_rows:,} in the stored audit. They can miss a leak that "
            "takes more rows to learn."
        )
    return warnings


def _old_row_doubts(fit: FitRecord, user_data: UserData, Z: Array) -> list[str]:
    """Return one doubt if the rows are, or clearly include, those of the fit, and else none.

    The eraser may hide the concept only in rows that it was fitted on. The fit's other rows chose
    or confirmed it, and would dilute any leak in the new ones.
    """
    X = user_data.data.X
    sketch = fit.recipe.sketch
    has_same_labels = fit.audit is not None and fit.recipe.split == split_key(
        user_data, train_rows(user_data, fit.audit.seed or 0)
    )
    if sketch:
        overlap = overlap_with(sketch, X)
        # Rows that recur within the fit's data, as in a census, recur as often in new data.
        by_chance = 0 if has_same_labels else sketch.repeated_share
        if overlap.share - overlap.margin > by_chance:
            share = min(overlap.share, 1)
            return [
                f"About {share:.0%} of these rows were in the data that {fit.name} was made from. "
                f"{_GIVE_NEW_ROWS}"
            ]
        # New rows can have the same labels too, if they are made or sorted by a rule.
        has_same_labels = has_same_labels and overlap.share + overlap.margin >= 1
    if has_same_labels:
        return [
            f"These rows have the labels of the data that {fit.name} was made from, in the same "
            f"order, so they seem to be that data. {_GIVE_NEW_ROWS}"
        ]
    # Data that is balanced by design has no correlation before the erasure either.
    if look_like_train_rows(Z, user_data.concept) and not look_like_train_rows(
        X, user_data.concept
    ):
        return [
            "The rows look like the eraser's train rows: once erased, their correlation with the "
            f"concept is far below chance. {_GIVE_NEW_ROWS}"
        ]
    return []


def _has_fewer_rows(comparison: Comparison) -> bool:
    """Return whether the attackers had clearly fewer labelled rows than in the stored audit."""
    return (comparison.labelled_rows or 0) < _FEWER_ROWS * (comparison.stored_labelled_rows or 0)


def _classes_of(user_data: UserData) -> tuple[str, ...]:
    """Return the names of the classes that some new row has."""
    concept = user_data.concept
    if not concept.classes:
        return ()
    codes = set(concept.values[concept.known].tolist())
    return tuple(str(name) for code, name in enumerate(concept.classes) if code in codes)


def _classes_not_in(classes: tuple[str, ...], others: tuple[str, ...]) -> list[str]:
    """Return, in quotes, those of the classes that are not among the others in any spelling."""
    normalised = {normalise_text(name) for name in others}
    return [repr(name) for name in classes if normalise_text(name) not in normalised]
