"""Writes the C file that holds the text of the GPU kernels, for NVRTC.

Usage: embed_kernels.py SOURCE_DIR OUTPUT

It embeds every .cuh file below SOURCE_DIR, and the files that those include. It also writes
OUTPUT.d, which lists them for the build.
"""

from __future__ import annotations

import hashlib
import re
import sys
from pathlib import Path

INCLUDE = re.compile(r'^\s*#\s*include\s+[<"]([^>"]+)[>"]', re.MULTILINE)

# NVRTC has no C library. It declares the mathematical functions and memcpy itself.
STANDARD = {
    "math.h": """#pragma once
#define INFINITY __int_as_float(0x7f800000)
#define NAN __int_as_float(0x7fc00000)
#define M_SQRT1_2 0.70710678118654752440
""",
    "stdbool.h": "",
    "stddef.h": "",
    "string.h": "",
    "stdint.h": "#pragma once\n"
    + "".join(
        f"typedef signed {name} int{bits}_t;\ntypedef unsigned {name} uint{bits}_t;\n"
        f"#define INT{bits}_MAX {2 ** (bits - 1) - 1}{suffix}\n"
        f"#define INT{bits}_MIN (-INT{bits}_MAX - 1)\n"
        f"#define UINT{bits}_MAX {2**bits - 1}U{suffix}\n"
        for bits, name, suffix in [
            (8, "char", ""),
            (16, "short", ""),
            (32, "int", ""),
            (64, "long long", "LL"),
        ]
    )
    + "typedef uint64_t uintptr_t;\n#define INT64_C(x) x##LL\n#define UINT64_C(x) x##ULL\n"
    + "#define UINT32_C(x) x##U\n",
}


def gather(root: Path, name: str, texts: dict[str, str]) -> None:
    """Adds the file `name`, and those that it includes, to `texts`."""
    if name in texts:
        return
    if name not in STANDARD and not (root / name).is_file():
        sys.exit(f"embed_kernels.py: a kernel includes {name}, which is not below {root}")
    texts[name] = STANDARD[name] if name in STANDARD else (root / name).read_text()
    for included in INCLUDE.findall(texts[name]):
        gather(root, included, texts)


def digest(root: Path, name: str) -> str:
    closure: dict[str, str] = {}
    gather(root, name, closure)
    return hashlib.sha256(repr(sorted(closure.items())).encode()).hexdigest()[:16]


def literal(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("?", "\\?")
    return '(""\n' + "".join(f'"{line}\\n"\n' for line in escaped.splitlines()) + ")"


def main() -> None:
    root, output = (Path(argument) for argument in sys.argv[1:])
    texts: dict[str, str] = {}
    for path in root.rglob("*.cuh"):
        gather(root, path.relative_to(root).as_posix(), texts)
    names = sorted(texts)
    tables = {
        "char *const belay_cuda_file_names": [f'"{name}"' for name in names],
        "char *const belay_cuda_file_texts": [literal(texts[name]) for name in names],
        "uint64_t belay_cuda_file_digests": [f"0x{digest(root, name)}U" for name in names],
    }
    source = '#include "device/cuda/compiler.h"\n'
    source += f"const int belay_cuda_file_count = {len(names)};\n"
    for declaration, rows in tables.items():
        source += f"const {declaration}[] = {{\n" + ",\n".join(rows) + "};\n"
    output.write_text(source)
    paths = [output, *(root / name for name in names if name not in STANDARD)]
    target, *needed = (str(path).replace(" ", "\\ ") for path in paths)
    Path(f"{output}.d").write_text(f"{target}: {' '.join(needed)}\n")


if __name__ == "__main__":
    main()
