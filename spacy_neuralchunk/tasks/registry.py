"""The tasks and their networks, by name."""

from collections.abc import Sequence

from spacy.tokens import Doc

from ..networks.base import NetworkConfig, SpanNetwork
from .base import Task
from .chunking import ChunkingTask, TaggingTask, has_noun_phrases
from .clauses.task import ClauseTask
from .slots.task import SlotTask

_ALL_TASKS = (ChunkingTask(), TaggingTask(), SlotTask(), ClauseTask())
# Both are keyed by the network's name, which is also that of its architecture.
TASKS: dict[str, Task] = {kind.__name__: task for task in _ALL_TASKS for kind in task.networks}
NETWORKS = {kind.__name__: kind for task in _ALL_TASKS for kind in task.networks}
SLOT_FILLER = "SlotFiller"
_INTERCHANGEABLE = {"ModelIII", SLOT_FILLER}  # they support the same settings of the component


def get_network_type(config: NetworkConfig) -> type[SpanNetwork]:
    """Return the network class that `config` configures."""
    return next(network for network in NETWORKS.values() if network.config_type is type(config))


def get_task(config: NetworkConfig) -> Task:
    """Return the task of the network that `config` configures."""
    return TASKS[get_network_type(config).__name__]


def is_compatible(saved_name: str, configured_name: str) -> bool:
    """Whether a component configured for `configured_name` can load a `saved_name` network."""
    return saved_name == configured_name or {saved_name, configured_name} == _INTERCHANGEABLE


def choose_architecture(docs: Sequence[Doc], key: str, nested: bool, needs_slots: bool) -> str:
    """Return the name of the network for a corpus. Only a corpus of phrases has the label NP.

    docs: The gold Docs.
    key: The span group of their gold spans.
    nested: Whether the spans are clauses.
    needs_slots: Whether there are intents or value lists.
    """
    if nested:
        return "ClauseScorer"
    return "ModelIII" if has_noun_phrases(docs, key) and not needs_slots else SLOT_FILLER
