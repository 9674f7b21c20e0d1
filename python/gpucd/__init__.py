"""Linear models on GPUs or the CPU, as scikit-learn estimators. Their files are those of the command."""

from ._estimators import Classifier, Regressor, load
from ._library import VERSION as __version__
from ._summary import Summary

__all__ = ["Classifier", "Regressor", "Summary", "__version__", "load"]
