"""Classical models to compare with."""

from sklearn.model_selection import GridSearchCV
from sklearn.svm import SVC

_PENALTIES = (0.25, 1.0, 2.0, 4.0, 16.0, 64.0)
_BANDWIDTHS = (0.125, 0.25, 0.5, 1.0, 2.0)  # in units of 1 / n_features


def tuned_svc(n_features: int) -> GridSearchCV:
    """Return an RBF SVC for standardised features that tunes itself by 3-fold cross-validation."""
    grid = {"C": _PENALTIES, "gamma": [bandwidth / n_features for bandwidth in _BANDWIDTHS]}
    return GridSearchCV(SVC(kernel="rbf"), grid, cv=3, error_score="raise")
