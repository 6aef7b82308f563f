"""Speed ratios. The two systems alternate, so that a change in machine load affects both."""

import json
import statistics
import sys
from collections.abc import Callable
from functools import partial

from . import timing
from .caches import clear_process_cache
from .systems import SYSTEMS

N_ROUNDS = 3
N_CRFSUITE_ROUNDS = 7  # its passes are short, and therefore noisier
SENTENCES_PER_ROUND = 150
DEFAULT_BATCH_SIZE = 2000
BATCH_SIZES = {"ner": 256, "sm": 256}  # spaCy's networks are fastest on smaller batches


def measure_speedup(time_round: Callable[[str, int], float], system: str, baseline: str) -> float:
    """Return the median ratio of `time_round(name, round_index)` for `baseline` to `system`."""
    rounds = range(N_CRFSUITE_ROUNDS if baseline == "crfsuite" else N_ROUNDS)
    return statistics.median(time_round(baseline, i) / time_round(system, i) for i in rounds)


def measure_ratios(sentences: list[str]) -> dict[str, float]:
    """Return each speedup on `sentences`, by the title of its row."""
    timing.set_core_count(1)

    def time_batches(name: str, round_index: int, *, tokenized: bool) -> float:
        batch_size = BATCH_SIZES.get(name, DEFAULT_BATCH_SIZE)
        return timing.time_cold_pass(SYSTEMS[name], sentences, batch_size, tokenized=tokenized)

    def time_single_calls(name: str, round_index: int, *, warm: bool, tokenized: bool) -> float:
        """Return the median latency, which is robust to a garbage collection pause."""
        clear_process_cache()
        nlp = SYSTEMS[name].load()
        texts = sentences[round_index * SENTENCES_PER_ROUND :][:SENTENCES_PER_ROUND]
        list(nlp.pipe(texts if warm else ["Ready."]))
        inputs = list(map(nlp.make_doc, texts)) if tokenized else texts
        return statistics.median(timing.time_calls(nlp, inputs))

    docs, strings = partial(time_batches, tokenized=True), partial(time_batches, tokenized=False)
    single_docs = partial(time_single_calls, warm=False, tokenized=True)
    cold_strings = partial(time_single_calls, warm=False, tokenized=False)
    warm_strings = partial(time_single_calls, warm=True, tokenized=False)
    comparisons = {
        "CRFsuite": (docs, "crfsuite"),
        "CRFsuite, lean": (docs, "crfsuite-lean"),
        "`ner`": (docs, "ner"),
        "`ner`, single sentences": (single_docs, "ner"),
        "`ner`, single strings": (cold_strings, "ner"),
        "`ner`, single strings, warm caches": (warm_strings, "ner"),
    }
    ratios = {
        f"`neural_chunker` against {title}": measure_speedup(time_round, "chunker", baseline)
        for title, (time_round, baseline) in comparisons.items()
    }
    title = "The ready pipeline against `en_core_web_sm`, from strings"
    return ratios | {title: measure_speedup(strings, "noun_chunks", "sm")}


if __name__ == "__main__":
    json.dump(measure_ratios(json.load(sys.stdin)), sys.stdout)
