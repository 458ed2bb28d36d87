"""Runs PyTorch's operator database on `npu`, against the CPU.

An entry passes if every sample does, in fp32, int64 and bool where the CPU has them, as given and
with gaps between the elements. The outputs, the arguments after the call and the fp32 gradients are
compared. An entry reaches belay if it calls an aclnn operator, looks up one that is missing, or has
an aclop call refused. Placing the samples and fetching the results do not count.

Integers, types and shapes must be equal. Floats must be within 1e-4, relative and absolute, of the
CPU's result in the same type or in fp64. unspecified.py reduces ties, factorizations and the like
to what PyTorch does specify. A random result is drawn 48 times on each side, for a
Kolmogorov-Smirnov test of each element and a t-test on the ranks of all.

The run fails on a crash, on a failure that known_failures.txt does not describe, and on a listed
failure that no longer happens. A wrong value can be listed only as the client's fault. A full run
also fails below 90%.
"""
