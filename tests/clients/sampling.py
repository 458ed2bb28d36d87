"""Chooses the part of a large generated suite that a quick run covers."""

import os
import random


def _fraction() -> float:
    text = os.environ.get("BELAY_TEST_FRACTION", "").strip() or "1"
    try:
        if 0 < float(text) <= 1:
            return float(text)
    except ValueError:
        pass
    raise SystemExit(f'BELAY_TEST_FRACTION is "{text}", but must be above 0 and at most 1')


FRACTION = _fraction()
SEED = os.environ.get("BELAY_TEST_SEED", "").strip() or "1"


def is_sampled(name: str) -> bool:
    """Depends on the name and the seed alone, so that a new case displaces no other."""
    return random.Random(f"{SEED}:{name}").random() < FRACTION
