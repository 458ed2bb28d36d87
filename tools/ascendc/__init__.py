"""Builds Ascend C kernels and operator projects. It is installed with the toolkit."""
