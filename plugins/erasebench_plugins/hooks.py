"""The lists of all built-ins, which erasebench gets through the same hooks as any plugin's."""

from pathlib import Path

import erasebench
from erasebench_plugins.attackers.boosting import Boosting
from erasebench_plugins.attackers.forest import Forest
from erasebench_plugins.attackers.kernel import Kernel
from erasebench_plugins.attackers.linear import Linear
from erasebench_plugins.attackers.lookup import Lookup
from erasebench_plugins.attackers.mlp import MLP
from erasebench_plugins.attackers.neighbours import Neighbours
from erasebench_plugins.attackers.quadratic import Quadratic
from erasebench_plugins.attackers.trees import Trees
from erasebench_plugins.attackers.vote import Vote
from erasebench_plugins.datasets.adult import Adult, AdultAge
from erasebench_plugins.datasets.bios import Bios
from erasebench_plugins.datasets.cebab import CEBaB, CEBaBAspects
from erasebench_plugins.datasets.celeba import CelebA
from erasebench_plugins.datasets.cell_lines import CellLines
from erasebench_plugins.datasets.colored import ColoredDigits, ColoredMNIST
from erasebench_plugins.datasets.crimes import Crimes
from erasebench_plugins.datasets.crows_pairs import CrowSPairs
from erasebench_plugins.datasets.dial import Dial, DialDeepMoji
from erasebench_plugins.datasets.dialect_tweets import DialectTweets
from erasebench_plugins.datasets.gap import GAP
from erasebench_plugins.datasets.glove import Glove, Glove50d, Glove840BCased
from erasebench_plugins.datasets.glove_spacy import Glove840B
from erasebench_plugins.datasets.group_forms import (
    BiosGroups,
    DialectTweetGroups,
    HateXplainGroups,
    Jigsaw,
)
from erasebench_plugins.datasets.happydb import HappyDB, HappyDBAge, HappyDBCountry
from erasebench_plugins.datasets.hatexplain import HateXplain
from erasebench_plugins.datasets.jigsaw import JigsawGender, JigsawReligion
from erasebench_plugins.datasets.minilm_words import MiniLMWords
from erasebench_plugins.datasets.number import NumberInDistilGPT2, NumberInPythia
from erasebench_plugins.datasets.spoken_digits import SpokenDigits
from erasebench_plugins.datasets.synthetic import Synthetic, SyntheticVector
from erasebench_plugins.datasets.translations import AlignedTranslations, Translations
from erasebench_plugins.datasets.twitteraae import TwitterAAE
from erasebench_plugins.erasers.adversarial import Adversarial
from erasebench_plugins.erasers.ccl import CCL
from erasebench_plugins.erasers.centring import Centring
from erasebench_plugins.erasers.certified import Certified
from erasebench_plugins.erasers.certified_task import CertifiedTask
from erasebench_plugins.erasers.club import CLUB
from erasebench_plugins.erasers.combat import ComBat
from erasebench_plugins.erasers.conditional_ae import ConditionalAE
from erasebench_plugins.erasers.drop_in import DropIn, DropInOracle
from erasebench_plugins.erasers.farm import FaRM
from erasebench_plugins.erasers.harmony import Harmony
from erasebench_plugins.erasers.icvae import ICVAE
from erasebench_plugins.erasers.igbp import IGBP
from erasebench_plugins.erasers.infonce import InfoNCE
from erasebench_plugins.erasers.inlp import INLP
from erasebench_plugins.erasers.kce import KCE
from erasebench_plugins.erasers.knife import KNIFE
from erasebench_plugins.erasers.kram import KRaM, KRaMLinear
from erasebench_plugins.erasers.leace import LEACE
from erasebench_plugins.erasers.leace_within_task import LEACEWithinTask
from erasebench_plugins.erasers.leopard import LEOPARD
from erasebench_plugins.erasers.mance import MANCE, MANCEPlus, MANCEPlusPlus
from erasebench_plugins.erasers.matched_controls import RandomEdit, RandomSubspace, ShuffledLabels
from erasebench_plugins.erasers.mean_projection import MeanProjection
from erasebench_plugins.erasers.mifr import MIFR
from erasebench_plugins.erasers.mimic import MiMiC
from erasebench_plugins.erasers.mine import MINE
from erasebench_plugins.erasers.mingle import Mingle
from erasebench_plugins.erasers.mute import MUtE
from erasebench_plugins.erasers.noise import Noise
from erasebench_plugins.erasers.obliviator import Obliviator, ObliviatorTask
from erasebench_plugins.erasers.oracle_leace import OracleLEACE
from erasebench_plugins.erasers.original import Original
from erasebench_plugins.erasers.pca import DropComponents
from erasebench_plugins.erasers.quadratic_leace import QuadraticLEACE
from erasebench_plugins.erasers.random import Random
from erasebench_plugins.erasers.rlace import RLACE, StochasticRLACE
from erasebench_plugins.erasers.splince import SPLINCE
from erasebench_plugins.erasers.transport import Transport
from erasebench_plugins.erasers.turned_down import TurnedDown
from erasebench_plugins.finders.adapted_subspace import AdaptedSubspace
from erasebench_plugins.finders.bias_subspace import BiasSubspace
from erasebench_plugins.finders.cav import CAV
from erasebench_plugins.finders.cbm import CBM
from erasebench_plugins.finders.nonlinear import Nonlinear
from erasebench_plugins.metrics.alignment import Alignment
from erasebench_plugins.metrics.alignment_10 import Alignment10
from erasebench_plugins.metrics.behaviour import Effect, Loss, Spared
from erasebench_plugins.metrics.dcor import DistanceCorrelation
from erasebench_plugins.metrics.downstream import DownstreamAccuracy, DownstreamError, DownstreamR2
from erasebench_plugins.metrics.dp import DemographicParity
from erasebench_plugins.metrics.fairness_gaps import OpportunityGap, ParityGap
from erasebench_plugins.metrics.finder_scores import AUROC, F1, Pearson
from erasebench_plugins.metrics.fit_seconds import FitSeconds
from erasebench_plugins.metrics.gdp import GeneralizedParity
from erasebench_plugins.metrics.leakage import Leakage, LinearLeakage
from erasebench_plugins.metrics.leakage_bound import LeakageBound
from erasebench_plugins.metrics.match import Match, RecallAcross
from erasebench_plugins.metrics.mdl import MDL
from erasebench_plugins.metrics.mixing import Mixing
from erasebench_plugins.metrics.probe_accuracy import ProbeAccuracy
from erasebench_plugins.metrics.probe_mse import ProbeMSE
from erasebench_plugins.metrics.rank import Rank
from erasebench_plugins.metrics.retention import Retention
from erasebench_plugins.metrics.search_results import ErasedRecall, IndexRecall, OwnClassShare
from erasebench_plugins.metrics.task_accuracy import TaskAccuracy
from erasebench_plugins.metrics.task_ari import TaskARI
from erasebench_plugins.metrics.task_mse import TaskMSE
from erasebench_plugins.metrics.task_score import TaskScore
from erasebench_plugins.metrics.tpr_gap import TPRGap
from erasebench_plugins.metrics.twin_gain import TwinGain
from erasebench_plugins.metrics.v_measure import VMeasure
from erasebench_plugins.metrics.ws353 import WordSim353
from erasebench_plugins.studies.alignment_measures import AlignmentMeasures
from erasebench_plugins.studies.layers import Layers
from erasebench_plugins.studies.objectives import Objectives
from erasebench_plugins.studies.rounding_noise import RoundingNoise
from erasebench_plugins.studies.scrubbing import Scrubbing
from erasebench_plugins.studies.two_dimensions import TwoDimensions
from erasebench_plugins.studies.umap_view import UMAPView


@erasebench.hookimpl
def erasebench_erasers() -> list[type[erasebench.Eraser]]:
    """Return the built-in erasers."""
    return [
        Original,
        Random,
        INLP,
        RLACE,
        StochasticRLACE,
        KCE,
        FaRM,
        KRaM,
        KRaMLinear,
        LEACE,
        CCL,
        CLUB,
        ICVAE,
        InfoNCE,
        KNIFE,
        MIFR,
        MINE,
        DropComponents,
        Noise,
        MeanProjection,
        OracleLEACE,
        QuadraticLEACE,
        SPLINCE,
        MiMiC,
        MUtE,
        LEOPARD,
        IGBP,
        MANCE,
        MANCEPlus,
        MANCEPlusPlus,
        Obliviator,
        ObliviatorTask,
        Adversarial,
        ConditionalAE,
        Transport,
        DropIn,
        DropInOracle,
        Certified,
        CertifiedTask,
        Mingle,
        TurnedDown,
        Centring,
        ComBat,
        Harmony,
        LEACEWithinTask,
        ShuffledLabels,
        RandomSubspace,
        RandomEdit,
    ]


@erasebench.hookimpl
def erasebench_datasets() -> list[type[erasebench.Dataset]]:
    """Return the built-in datasets."""
    return [
        MiniLMWords,
        Glove50d,
        Glove,
        Glove840B,
        Glove840BCased,
        Adult,
        AdultAge,
        Bios,
        CelebA,
        ColoredDigits,
        ColoredMNIST,
        Crimes,
        Dial,
        DialDeepMoji,
        DialectTweets,
        HappyDB,
        HappyDBCountry,
        HappyDBAge,
        CEBaB,
        CEBaBAspects,
        HateXplain,
        JigsawGender,
        JigsawReligion,
        Synthetic,
        SyntheticVector,
        BiosGroups,
        CrowSPairs,
        DialectTweetGroups,
        GAP,
        HateXplainGroups,
        Jigsaw,
        TwitterAAE,
        SpokenDigits,
        Translations,
        AlignedTranslations,
        CellLines,
        NumberInDistilGPT2,
        NumberInPythia,
    ]


@erasebench.hookimpl
def erasebench_metrics() -> list[type[erasebench.Metric]]:
    """Return the built-in metrics."""
    return [
        Leakage,
        LinearLeakage,
        LeakageBound,
        Retention,
        Alignment10,
        MDL,
        VMeasure,
        DistanceCorrelation,
        TwinGain,
        ProbeAccuracy,
        Alignment,
        Rank,
        WordSim353,
        FitSeconds,
        DemographicParity,
        GeneralizedParity,
        ProbeMSE,
        TaskAccuracy,
        TaskMSE,
        TaskScore,
        TPRGap,
        DownstreamAccuracy,
        DownstreamR2,
        DownstreamError,
        ParityGap,
        OpportunityGap,
        IndexRecall,
        ErasedRecall,
        OwnClassShare,
        Pearson,
        F1,
        AUROC,
        Match,
        Mixing,
        RecallAcross,
        TaskARI,
        Effect,
        Spared,
        Loss,
    ]


@erasebench.hookimpl
def erasebench_attackers() -> list[type[erasebench.Attacker]]:
    """Return the built-in attackers."""
    return [Linear, Quadratic, Kernel, Neighbours, Vote, Trees, MLP, Boosting, Forest, Lookup]


@erasebench.hookimpl
def erasebench_finders() -> list[type[erasebench.Finder]]:
    """Return the built-in finders."""
    return [CAV, CBM, BiasSubspace, Nonlinear, AdaptedSubspace]


@erasebench.hookimpl
def erasebench_suites() -> list[Path]:
    """Return the paths of the built-in suite files."""
    return sorted((Path(__file__).parent / "suites").glob("*.yaml"))


@erasebench.hookimpl
def erasebench_studies() -> list[type[erasebench.Study] | Path]:
    """Return the built-in studies: classes, and YAML files that vary an eraser's settings."""
    grids = sorted((Path(__file__).parent / "studies").glob("*.yaml"))
    of_the_paper = [AlignmentMeasures, UMAPView, Objectives, TwoDimensions, RoundingNoise]
    return [*of_the_paper, Layers, Scrubbing, *grids]
