"""Data sets, teaching, and training detectors. Only the detectors' training needs PyTorch."""
