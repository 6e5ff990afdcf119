from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from sparsecode._core import Fit
from sparsecode.coders import Coder
from sparsecode.learners.checkpoint import Checkpoint


@dataclass
class Monitor:
    """Passes each iteration of a fit to its progress bar, its checkpoint and its callback."""

    learner: Any
    coder: Coder
    checkpoint: Checkpoint | None
    progress_bar: Any
    is_stopped: bool = False

    @property
    def is_active(self) -> bool:
        return bool(self.learner.verbose or self.learner.callback or self.checkpoint)

    def report_iteration(self, get_fit: Callable[[], Fit]) -> bool:
        """Return whether the fit should continue."""
        self.progress_bar.update()
        callback = self.learner.callback
        is_due = self.checkpoint is not None and self.checkpoint.is_due()
        if is_due or callback is not None:
            self.learner._keep(get_fit(), self.coder)
        if self.checkpoint is not None and is_due:
            self.checkpoint.write()
        self.is_stopped = callback is not None and callback(self.learner) in (True,)
        return not self.is_stopped
