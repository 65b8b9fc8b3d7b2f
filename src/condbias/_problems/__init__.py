"""Checked inputs of each kind of model, and how their figures are asked of the kernels."""
