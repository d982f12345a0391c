"""Record in a recipe what a later check of new rows needs, and `apply` does not."""

from erasebench.contracts.model_file import Roles
from erasebench.formats.own.row_sketch import sketch_rows
from erasebench.formats.own.user_data import UserData
from erasebench.planning.data_source import Labels


def record_for_later_checks(user_data: UserData, goal: str | None) -> None:
    """Add to the data's recipe the roles of its further columns, and a sketch of its rows."""
    columns = user_data.columns
    task = user_data.data.task
    user_data.recipe.roles = Roles(
        group=_name_of(columns.group),
        by=_name_of(columns.by),
        kind=columns.kind,
        task_kind=None if task is None else task.kind,
        goal=goal,
    )
    user_data.recipe.sketch = sketch_rows(user_data.data.X)


def _name_of(role: Labels) -> str | None:
    """Return a column's name, "" for values that came from Python, or None for neither."""
    if role is None:
        return None
    return (role or None) if isinstance(role, str) else ""
