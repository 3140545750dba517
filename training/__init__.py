"""Datasets, networks, search, distillation, evaluation and export. Needs the `training` extra."""
