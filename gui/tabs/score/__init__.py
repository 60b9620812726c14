"""The Score tab: clustering metrics and the confusion matrix."""
