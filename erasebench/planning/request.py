"""The requests that say what is selected to run, and how it runs.

The command line and the Python API build these from their arguments, and each workflow takes only
those that it uses. `data_source.py` has the third request, which says where the user's data is.

A *suite* lists the datasets, methods and metrics that run together, and its *profile* sets the size
of the run. An *entry* is a plugin's name with parameters, such as `kram:epochs=50`. A *cell* is one
method on one dataset with one seed.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from erasebench.errors import InputError
from erasebench.planning.suite import EncoderChoice, ProfileName, Suite
from erasebench.registry import Plugin
from erasebench.text.entries import Entry


class Shard(NamedTuple):
    """One of several parts into which a run's cells are divided. Parts are numbered from 1."""

    number: int
    total: int


def default_profile(*, is_tuned: bool) -> ProfileName:
    """Return the profile of a run that names none. The published searches are of `standard`."""
    return "standard" if is_tuned else "quick"


@dataclass(frozen=True, kw_only=True, eq=False)
class Selection:
    """What is selected to run. The suite supplies whatever is left open here."""

    #: A suite's name or file, or a suite that is already read. The user's own data needs none.
    suite: str | Suite | None = None
    #: Files and classes that are loaded beside the installed plugins.
    plugins: tuple[Plugin, ...] = ()

    #: Each of these five lists replaces the suite's list, unless it is empty.
    erasers: tuple[Entry, ...] = ()
    datasets: tuple[Entry, ...] = ()
    metrics: tuple[Entry, ...] = ()
    attackers: tuple[Entry, ...] = ()
    finders: tuple[Entry, ...] = ()
    #: The encoder of the suite's datasets of texts, if not the profile's.
    encoder: EncoderChoice | None = None

    profile: ProfileName = "quick"
    #: In the paper profile: the names of the paper's tables to fill, if not all.
    tables: tuple[str, ...] = ()
    #: Erasers are fitted as if each dataset had at most this many rows.
    max_rows: int | None = None
    #: The number of seeds, if not the profile's. They count up from `first_seed`.
    seeds: int | None = None
    first_seed: int = 0
    #: Every eraser runs on every dataset, even where the profile leaves the pair out.
    all_pairs: bool = False
    #: Each eraser also runs at this many values of its trade-off parameter.
    sweep: int | None = None
    #: Only this part of the cells runs, while other machines run the other parts.
    shard: Shard | None = None

    #: The limit on leakage. If there is one, all built-in attackers run.
    max_leakage: float | None = None
    #: The limit must be met by an upper bound, and not merely by what attackers find.
    prove: bool = False
    #: The cells are trials of tuning, and so see no test row.
    is_tuning: bool = False
    #: Every eraser gets the suite's search on each dataset, and runs at the settings that it chose.
    is_tuned: bool = False

    @property
    def plugin_files(self) -> list[Path]:
        """The plugins that were given as files."""
        return [plugin for plugin in self.plugins if isinstance(plugin, Path)]


@dataclass(frozen=True, kw_only=True)
class Hardware:
    """What a fit or an encoder computes on."""

    #: A torch device, or "auto".
    device: str = "cpu"
    #: The threads of each cell. Their number changes rounding, and so is recorded in results.
    threads: int = 1
    #: The cores on which texts are encoded. None stands for all.
    encoding_cores: int | None = None
    #: The cells run on a cluster, so this machine need not have the device.
    is_remote: bool = False


@dataclass(frozen=True, kw_only=True)
class Workers:
    """The processes in which cells run. Nothing here changes a score."""

    #: The number of worker processes. With 0, cells run in the caller's process.
    jobs: int = 0
    #: The user gave no number, so `jobs` may grow to what the machine has room for.
    fills_cores: bool = False
    #: The seconds after which a cell fails.
    timeout: float | None = None
    #: The gigabytes beyond which a cell fails.
    max_memory: float | None = None
    #: The address or file of a Dask scheduler, whose workers then run the cells.
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if self.jobs == 0 and (self.timeout or self.max_memory or self.scheduler):
            raise InputError(
                "--jobs 0 runs cells in this process, where no limit or scheduler applies. Leave "
                "it out."
            )


@dataclass(frozen=True, kw_only=True)
class Execution:
    """How a run's cells are computed, and where their results are stored."""

    #: The folder in which results are stored, and from which they are reused.
    out: Path
    #: The gigabytes that stored fits may take in that folder. None keeps the folder's last limit.
    keep_fits: float | None = None
    hardware: Hardware = Hardware()
    workers: Workers = Workers()
