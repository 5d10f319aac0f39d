"""What the privacy paper's results say about a fitted classifier."""

from hamembed.bounds import Bound
from hamembed.bounds._bound import not_applicable
from hamembed.learning._fitted import FittedClassifier


def privacy_bounds(model: FittedClassifier) -> dict[str, Bound]:
    """Return the guarantee that `model` was trained with, and what follows from it.

    Each result starts from a limit on what training reveals, and ordinary training sets none.
    """
    reason = (
        "It needs a limit on what training reveals about its rows. This model was not trained "
        "privately, and may reveal them."
    )

    def lacking(quantity: str, results: str) -> Bound:
        return not_applicable(quantity, reason, source=f"privacy paper, {results}")

    return {
        "expected_gap": lacking("expected gap", "Theorem 1, Corollaries 1, 5 and 7"),
        "probable_gap": lacking("gap", "Theorem 2"),
        "loss_floor": not_applicable(
            "expected true loss",
            reason,
            source="privacy paper, Theorem 3, Corollary 6",
            side="lower",
        ),
        "private_stability": lacking("stability", "Theorem 4, Corollaries 3 and 4"),
        "group_privacy": lacking("delta of a group", "Corollary 2"),
    }
