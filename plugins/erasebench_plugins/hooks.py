"""Offers every built-in through the same hooks as any other plugin."""

from pathlib import Path

import erasebench
from erasebench_plugins.datasets.glove import Glove, Glove50d
from erasebench_plugins.datasets.minilm_words import MiniLMWords
from erasebench_plugins.erasers.farm import FaRM
from erasebench_plugins.erasers.inlp import INLP
from erasebench_plugins.erasers.kce import KCE
from erasebench_plugins.erasers.kram import KRaM, KRaMLinear
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.erasers.original import Original
from erasebench_plugins.erasers.random import Random
from erasebench_plugins.erasers.rlace import RLACE
from erasebench_plugins.metrics.alignment import Alignment
from erasebench_plugins.metrics.fit_seconds import FitSeconds
from erasebench_plugins.metrics.probe_accuracy import ProbeAccuracy
from erasebench_plugins.metrics.rank import Rank
from erasebench_plugins.metrics.ws353 import WordSim353


@erasebench.hookimpl
def erasebench_erasers() -> list[type[erasebench.Eraser]]:
    return [Original, Random, INLP, RLACE, KCE, FaRM, KRaM, KRaMLinear, LEACE]


@erasebench.hookimpl
def erasebench_datasets() -> list[type[erasebench.Dataset]]:
    return [MiniLMWords, Glove50d, Glove]


@erasebench.hookimpl
def erasebench_metrics() -> list[type[erasebench.Metric]]:
    return [ProbeAccuracy, Alignment, Rank, WordSim353, FitSeconds]


@erasebench.hookimpl
def erasebench_suites() -> list[Path]:
    return sorted((Path(__file__).parent / "suites").glob("*.yaml"))
