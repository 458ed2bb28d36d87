"""Programs for several ranks. `test_distributed.py` starts them under torchrun."""
