"""One rank: runs the cases that are named, and writes how each went to FOLDER/RANK.json.

Usage: torchrun --nproc-per-node N -m tests.clients.torch.distributed FOLDER MODULE[.CASE]...
"""

import importlib
import json
import os
import sys
import traceback
from pathlib import Path

import torch
import torch.distributed as dist


def main():
    folder, *names = sys.argv[1:]
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    outcomes = {}
    for name in names:
        module, _, wanted = name.partition(".")
        for case in importlib.import_module(f"{__package__}.{module}").CASES:
            if wanted not in ("", case.__name__):
                continue
            try:
                outcomes[case.__name__] = {"result": case()}
            except Exception:
                outcomes[case.__name__] = {"error": traceback.format_exc()}
            Path(folder, f"{dist.get_rank()}.json").write_text(json.dumps(outcomes))
    dist.destroy_process_group()


main()
