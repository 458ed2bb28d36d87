"""What running one entry showed."""

from dataclasses import dataclass, field

ERROR, WRONG_VALUE, CRASH = "error", "wrong value", "crash"


@dataclass(frozen=True)
class Failure:
    kind: str
    where: str  # "float32 strided sample 3, gradient"
    detail: str
    sample: str = ""

    def __str__(self):
        return f"{self.where}: {self.kind}: {self.detail}"


@dataclass
class Outcome:
    name: str
    compared: int = 0  # runs of a sample for which the CPU gave a reference
    failures: list[Failure] = field(default_factory=list)
    refusals: list[str] = field(default_factory=list)  # of the CPU, which leave no reference
    chip_refusals: list[str] = field(default_factory=list)  # which are no failures of belay's
    operators: list[str] = field(default_factory=list)  # that the first run to call any called
    missing: list[str] = field(default_factory=list)  # aclnn names looked up, or aclop ones called
    fallbacks: list[str] = field(default_factory=list)  # that torch-npu ran on the CPU
    seconds: float = 0

    @property
    def crashed(self):
        return any(failure.kind == CRASH for failure in self.failures)

    @property
    def verdict(self):
        if not (self.operators or self.missing or self.crashed):
            return "not reaching"
        return "failed" if self.failures else "refused" if self.chip_refusals else "passed"

    @property
    def reason_for_not_reaching(self):
        if not self.compared:
            return "the CPU runs no sample of these types"
        if any(failure.kind == ERROR for failure in self.failures):
            return "the client refuses them before any call"
        if self.failures:
            return "the client gives a wrong value with no call"
        if self.fallbacks:
            return "torch-npu has no kernel, and runs them on the CPU"
        return "they need no operator: views, allocations and plain copies"
