"""AscendCL for Python."""
