"""The loss and the dev scores of a training run."""

import json
import math
from collections import deque
from collections.abc import Collection, Mapping
from pathlib import Path

from ..display.curves import format_history_page
from .output import HISTORY, HISTORY_PAGE

_RECENT_UPDATE_COUNT = 20  # the progress bar's loss is their mean
_STATUS_TITLES = {"f1": "F1", "intent_accuracy": "intents", "clause_f1": "clause F1"}

Update = tuple[float, int]  # the summed loss of a batch, and its word count


class History:
    """One record for each evaluation.

    selected_step: The step of the model that is kept, or None before there is one.
    """

    def __init__(self) -> None:
        self.selected_step: int | None = None
        self._records: list[dict[str, float | None]] = []
        self._recent_updates: deque[Update] = deque(maxlen=_RECENT_UPDATE_COUNT)
        self._unrecorded_updates: list[Update] = []
        self._formatted_scores = ""

    def add_update(self, loss: float, word_count: int) -> None:
        """Count a batch of `word_count` words, whose losses sum to `loss`."""
        self._recent_updates.append((loss, word_count))
        self._unrecorded_updates.append((loss, word_count))

    def add_evaluation(self, step: int, seconds: int, scores: Mapping[str, float]) -> None:
        """Record the dev scores, with the loss per word since the previous record.

        step: The number of the last update.
        seconds: The time since the first update.
        scores: Percentages by name.
        """
        loss = _compute_loss_per_word(self._unrecorded_updates)
        # JSON has no NaN, which is the loss of a run that has diverged.
        record = {"step": step, "seconds": seconds, "loss": None}
        rounded = {"loss": round(loss, 5)} if math.isfinite(loss) else {}
        rounded |= {name: round(score, 2) for name, score in scores.items()}
        self._records.append({**record, **rounded})
        self._unrecorded_updates = []
        shown = [f"{title} {scores[k]:.2f}" for k, title in _STATUS_TITLES.items() if k in scores]
        self._formatted_scores = f", dev {', '.join(shown)}" if shown else ""

    def format_status(self) -> str:
        """Return the recent loss per word and the latest dev scores, if there are any."""
        return f"loss {_compute_loss_per_word(self._recent_updates):.3f}{self._formatted_scores}"

    def write_files(self, directory: Path) -> None:
        """Write the records to `directory`, as JSON Lines and as an HTML page."""
        records = ({**r, "is_selected": r["step"] == self.selected_step} for r in self._records)
        (directory / HISTORY).write_text("".join(f"{json.dumps(r)}\n" for r in records), "utf-8")
        page = format_history_page(self._records, self.selected_step)
        (directory / HISTORY_PAGE).write_text(page, "utf-8")


def _compute_loss_per_word(updates: Collection[Update]) -> float:
    return sum(loss for loss, _ in updates) / max(sum(count for _, count in updates), 1)
