"""Top-k accuracy of classifiers."""

from recgate.classifier.accuracy import TopKAccuracy, top_k_accuracy

__all__ = ["TopKAccuracy", "top_k_accuracy"]
