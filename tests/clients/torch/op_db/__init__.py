"""Runs PyTorch's operator database on `npu`, against the CPU. docs/pytorch.md gives the rules."""
