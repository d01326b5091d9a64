"""What the motion protocols ask of a layout, beyond finding and reading."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any

from vitruv.arrays import Array
from vitruv.errors import SetupError
from vitruv.harness import Case, Layout, Result, Trial
from vitruv.harness.panels import Panel


class SeedLayout(Layout):
    """The ground truth and the seeds come in one form, embeddings or motions, so a layout reads both."""

    settles_status = True
    takes_arrays = True

    @abstractmethod
    def schedule(self, protocol: Any) -> Sequence[Case[Any]]: ...

    def set_up(self, protocol: Any, cases: Sequence[Case[Any]], trials: Sequence[Trial[Any]]) -> None:
        if protocol.context.in_memory and protocol.options.real:
            raise SetupError("An Evaluator takes no `real`: every result has the real motions' own figures already.")

    @abstractmethod
    def review(self, protocol: Any, results: Sequence[Result[Any]]) -> None:
        """Say what only all the results show. For an `Evaluator`, that includes the draws' field of the signature."""

    @abstractmethod
    def gallery(self, protocol: Any, name: str, cases: Sequence[Case[Any]], seed: str) -> Array:
        """The (N, D) embeddings of the ground truth, as one seed sees it."""

    @abstractmethod
    def embeddings(self, protocol: Any, results: Sequence[Result[Any]]) -> tuple[dict[str, Array], Array]:
        """Of one seed: every gallery, and the embeddings of the valid predictions, which `--real` has none of."""

    def playbacks(self, protocol: Any, trial: Trial[Any]) -> Sequence[Panel]:
        return []

    def caption(self, protocol: Any, case: Case[Any], seed: str) -> str:
        """What a reader would know a case by, beside its id."""
        return ""
