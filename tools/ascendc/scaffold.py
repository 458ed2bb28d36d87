"""Writes new operator projects: a working one, or the outline of one that JSON describes."""

from __future__ import annotations

import json
import re
from pathlib import Path
from typing import Any

from .definitions import DTYPES, snake_case
from .toolchain import BuildError, find_chip

TEMPLATE = Path(__file__).parent / "template"

TYPE_NAMES = {name[3:].lower(): name for name, _ in DTYPES.values()}
TYPE_NAMES.update(fp16="DT_FLOAT16", half="DT_FLOAT16", bfloat16="DT_BF16")
TYPE_NAMES.update(fp32="DT_FLOAT", float32="DT_FLOAT")
ATTRIBUTE_KINDS = {"int": "Int", "float": "Float", "bool": "Bool", "string": "String"}
ATTRIBUTE_KINDS.update(str="String", listint="ListInt", listfloat="ListFloat", listbool="ListBool")

OUTLINE_CMAKE = """cmake_minimum_required(VERSION 3.20)
project(opp CXX)

set(ASCEND_COMPUTE_UNIT {unit} CACHE STRING "The chip to build for")
find_package(ASC REQUIRED)
if(ASCEND_PACK_SHARED_LIBRARY)
  set(static STATIC)
endif()
belay_add_operator_project(${{vendor_name}} . INSTALLER ${{static}})
add_custom_command(TARGET ${{vendor_name}}_package POST_BUILD
                   COMMAND ${{CMAKE_COMMAND}} -E copy_directory ${{vendor_name}}/op_api op_api)
"""

OUTLINE_PRESETS = """{
  "version": 2,
  "configurePresets": [
    {
      "name": "default",
      "generator": "Unix Makefiles",
      "binaryDir": "${sourceDir}/build_out",
      "cacheVariables": {
        "CMAKE_BUILD_TYPE": {"type": "STRING", "value": "RelWithDebInfo"},
        "vendor_name": {"type": "STRING", "value": "customize"},
        "ASCEND_PACK_SHARED_LIBRARY": {"type": "BOOL", "value": "False"}
      }
    }
  ]
}
"""

OUTLINE_BUILD = """#!/bin/bash
# Leaves the installer and op_api in build_out.
set -e
cd "$(dirname "$0")"
cmake --preset default
cmake --build build_out
"""

OUTLINE_TILING = """#include "register/tilingdata_base.h"

namespace optiling {{
BEGIN_TILING_DATA_DEF({name}TilingData)
TILING_DATA_FIELD_DEF(uint32_t, size);
END_TILING_DATA_DEF;

REGISTER_TILING_DATA_CLASS({name}, {name}TilingData)
}}  // namespace optiling
"""

OUTLINE_HOST = """#include "{snake}_tiling.h"
#include "register/op_def_registry.h"

namespace optiling {{
static ge::graphStatus Tile(gert::TilingContext *context) {{
  {name}TilingData tiling;
  tiling.set_size(context->GetOutputShape(0)->GetStorageShape().GetShapeSize());
  gert::TilingData *raw = context->GetRawTilingData();
  tiling.SaveToBuffer(raw->GetData(), raw->GetCapacity());
  raw->SetDataSize(tiling.GetDataSize());
  return context->SetBlockDim(1);
}}
}}  // namespace optiling

namespace ops {{
class {name} : public OpDef {{
 public:
  explicit {name}(const char *name) : OpDef(name) {{
{members}    AICore().SetTiling(optiling::Tile).AddConfig("{unit}");
  }}
}};

OP_ADD({name});
}}  // namespace ops
"""

OUTLINE_KERNEL = """#include "kernel_operator.h"

extern "C" __global__ __aicore__ void {snake}({parameters}GM_ADDR workspace, GM_ADDR tiling) {{
  GET_TILING_DATA(tilingData, tiling);
  ascendc_assert(false && "this kernel is yet to be written");
}}
"""


def _write(folder: Path, files: dict[str, str]) -> None:
    if folder.exists() and any((folder / name).exists() for name in files):
        raise BuildError(f"{folder} holds a project already")
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, "utf-8")
        if name.endswith(".sh"):
            (folder / name).chmod(0o755)


def _identifier(name: object) -> str:
    if not isinstance(name, str) or not re.fullmatch(r"[A-Za-z]\w*", name, re.ASCII):
        raise BuildError(f"the name is {name!r}, but must be letters, digits and _, from a letter")
    return name


def new_operator(given: str) -> None:
    """Takes ScaledAdd, scaled_add or scaled-add, and writes the folder scaled_add."""
    words = _identifier(given.strip().replace("-", "_")).split("_")
    name = "".join(word[:1].upper() + word[1:] for word in words)
    snake = snake_case(name)
    files = {}
    for path in sorted(TEMPLATE.rglob("*.in")):
        relative = str(path.relative_to(TEMPLATE).with_suffix("")).replace("NAME", snake)
        files[relative] = path.read_text("utf-8").replace("@Name@", name).replace("@name@", snake)
    _write(Path(snake), files)
    print(f"wrote {snake}/. To build and test it:\n")
    print(f"  cd {snake}\n  belay run -- cmake -B build\n  cmake --build build")
    print(f"  belay run --check -- build/test_{snake}")


def _listed(value: Any) -> list[str]:
    return [item.strip() for item in (value.split(",") if isinstance(value, str) else value)]


def _outline(op: dict[str, Any], unit: str) -> dict[str, str]:
    name = _identifier(op["op"])
    members = parameters = ""
    for call, key in (("Input", "input_desc"), ("Output", "output_desc")):
        for port in op.get(key, []):
            types = ", ".join(f"ge::{TYPE_NAMES[t.lower()]}" for t in _listed(port["type"]))
            formats = ", ".join(f"ge::FORMAT_{_identifier(f)}" for f in _listed(port["format"]))
            option = _identifier(port.get("param_type", "required")).upper()
            members += f'    {call}("{_identifier(port["name"])}").ParamType({option})'
            members += f".DataType({{{types}}}).Format({{{formats}}});\n"
            parameters += f"GM_ADDR {port['name']}, "
    for attribute in op.get("attr", []):
        kind = ATTRIBUTE_KINDS[attribute["type"].lower().replace("_", "")]
        members += f'    Attr("{_identifier(attribute["name"])}").{kind}();\n'
    snake = snake_case(name)
    words = {"name": name, "snake": snake, "unit": unit, "members": members}
    return {
        f"op_host/{snake}_tiling.h": OUTLINE_TILING.format(**words),
        f"op_host/{snake}.cpp": OUTLINE_HOST.format(**words),
        f"op_kernel/{snake}.cpp": OUTLINE_KERNEL.format(parameters=parameters, **words),
    }


def from_description(path: Path, chip: str, folder: Path) -> None:
    unit = find_chip(chip)[0]
    files = {"CMakeLists.txt": OUTLINE_CMAKE.format(unit=unit), "build.sh": OUTLINE_BUILD}
    files["CMakePresets.json"] = OUTLINE_PRESETS
    try:
        described = json.loads(path.read_bytes())
        for op in described if isinstance(described, list) else [described]:
            files.update(_outline(op, unit))
    except KeyError as error:
        raise BuildError(f"{path} lacks the key {error}, or has that as an unknown type") from None
    except (ValueError, TypeError, AttributeError) as error:
        raise BuildError(f"{path} is no list of operators in JSON: {error}") from None
    _write(folder, files)
