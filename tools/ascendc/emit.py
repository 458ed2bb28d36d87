"""The code that is written for an operator: its aclnn function, and what its kernel is given."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from .definitions import DTYPES, Attribute, Operator, Port

# By the kind of an attribute: its parameter's type, its kind in belay, and its member of
# belay_argument. A list has the type of its items as well.
ATTRIBUTES = {
    "Int": ("int64_t ", "INTEGER", "integer", ""),
    "Bool": ("bool ", "INTEGER", "integer", ""),
    "Float": ("double ", "REAL", "real", ""),
    "String": ("char *", "STRING", "string", ""),
    "ListInt": ("const aclIntArray *", "INT_ARRAY", "handle", "int64_t"),
    "ListFloat": ("const aclFloatArray *", "FLOAT_ARRAY", "handle", "float"),
    "ListBool": ("const aclBoolArray *", "BOOL_ARRAY", "handle", "bool"),
}
LIBRARY_STRUCTS = ("TCubeTiling", "PadTiling", "UnPadTiling", "SoftMaxTiling", "LayerNormTiling")
BANNER = "// Written by belay's project builder.\n"
RUN_PARAMETERS = (
    "void *workspace, uint64_t workspaceSize, aclOpExecutor *executor, aclrtStream stream"
)

API_PRELUDE = f'{BANNER}#include "register/op_impl_registry.h"\n'


@dataclass(frozen=True)
class Argument:
    of: Port | Attribute
    name: str
    type: str
    kind: str
    member: str
    flags: str


def _camel_case(name: str) -> str:
    return re.sub(r"(?<=[^_])_+(\w)", lambda match: match[1].upper(), name)


def _port_argument(port: Port, suffix: str, access: str) -> Argument:
    is_optional = port.option == "optional"
    qualifier = "" if suffix == "Ref" else "const "
    return Argument(
        port,
        _camel_case(port.name) + suffix + "Optional" * is_optional,
        qualifier + ("aclTensorList *" if port.option == "list" else "aclTensor *"),
        "TENSOR_LIST" if port.option == "list" else "TENSOR",
        "handle",
        access + " | BELAY_PARAM_OPTIONAL" * is_optional,
    )


def _arguments(op: Operator) -> list[Argument]:
    """An output that is named like an input is that input, in place."""
    both = "BELAY_PARAM_READ | BELAY_PARAM_WRITTEN"
    arguments = [
        _port_argument(port, *(("Ref", both) if name in op.outputs else ("", "BELAY_PARAM_READ")))
        for name, port in op.inputs.items()
    ]
    for attribute in op.attributes:
        parameter, kind, member, _ = ATTRIBUTES[attribute.kind]
        flags = "BELAY_PARAM_OPTIONAL" if "*" in parameter else "0"
        name = _camel_case(attribute.name)
        arguments.append(Argument(attribute, name, parameter, kind, member, flags))
    outputs = [port for name, port in op.outputs.items() if name not in op.inputs]
    return arguments + [_port_argument(port, "Out", "BELAY_PARAM_WRITTEN") for port in outputs]


def _phase_one(op: Operator, parameters: list[str]) -> str:
    listed = ",\n    ".join([*parameters, "uint64_t *workspaceSize", "aclOpExecutor **executor"])
    return f"aclnnStatus aclnn{op.name}GetWorkspaceSize(\n    {listed})"


def header(op: Operator) -> str:
    guard = f"ACLNN_{op.name.upper()}_H_"
    export = '__attribute__((visibility("default")))'
    return f"""{BANNER}#ifndef {guard}
#define {guard}

#include "aclnn/acl_meta.h"

#ifdef __cplusplus
extern "C" {{
#endif

{export} {_phase_one(op, [a.type + a.name for a in _arguments(op)])};

{export} aclnnStatus aclnn{op.name}(
    {RUN_PARAMETERS});

#ifdef __cplusplus
}}
#endif

#endif  // {guard}
"""


def _string(text: str) -> str:
    return '"' + "".join(f"\\{byte:03o}" for byte in text.encode("utf-8", "surrogateescape")) + '"'


def _fallback(attribute: Attribute, number: int, lines: list[str]) -> str:
    """Adds its definition to `lines`, and gives its address."""
    if not attribute.fallback:
        return "nullptr"
    if attribute.kind == "String":
        return _string(attribute.fallback[0])
    item = ATTRIBUTES[attribute.kind][3]
    element = item or ("float" if attribute.kind == "Float" else "int64_t")
    values = [text.replace("inf", "INFINITY").replace("nan", "NAN") for text in attribute.fallback]
    lines.append(
        f"const {element} values{number}[] = {{{', '.join(f'{element}({v})' for v in values)}}};"
    )
    if not item:
        return f"values{number}"
    lines.append(f"const belay_core_list list{number} = {{{len(values)}, values{number}}};")
    return f"&list{number}"


def api(op: Operator, kernel: str, entries: list[str], has_own_api: bool) -> str:
    """`kernel` is the initialiser of a belay_core_kernel."""
    arguments = _arguments(op)
    place = {(type(a.of), a.of.name): number for number, a in enumerate(arguments)}
    lines = [
        f'extern "C" void {entry}(void (*)(), void *const *);' for entry in sorted(set(entries))
    ]
    lines.append(f"namespace belay_{op.name} {{")
    ports, attributes = [], []
    for number, port in enumerate(op.ports):
        types = ", ".join(f"aclDataType({dtype})" for dtype, _ in port.types)
        lines.append(f"const aclDataType types{number}[] = {{{types}}};")
        flags = (port.option == "optional", port.option == "list", port.initial == "0")
        words = ", ".join(str(flag).lower() for flag in flags)
        ports.append(f'{{"{port.name}", {words}, {place[Port, port.name]}, types{number}}}')
    for number, each in enumerate(op.attributes):
        attributes.append(
            f'{{"{each.name}", BELAY_PARAM_{ATTRIBUTES[each.kind][1]}, '
            f"{place[Attribute, each.name]}, {_fallback(each, number, lines)}}}"
        )
    counts = f"{len(op.inputs)}, {len(op.outputs)}, {len(op.attributes)}, {len(entries)}"
    lines.append(f"""const belay_core_port ports[] = {{{", ".join(ports)}}};
const belay_core_attribute attributes[] = {{{", ".join([*attributes, "{}"])}}};
const belay_core_kernel kernel = {kernel};
const belay_core_entry entries[] = {{{", ".join(entries)}}};
const belay_core_operator op = {{"{op.name}", ports, ports + {len(op.inputs)}, attributes, {counts},
    &kernel, entries, belay::project::Tile, belay::project::InferShape}};
extern "C" BELAY_API const belay_core_operator *const belay_project_{op.name} = &op;
const belay_status registered = belay_core_operator_register(
    &op, [](const belay_op_args *a) {{ return belay_core_operator_infer_shape(&op, a); }});""")
    if not has_own_api:
        lines.append(_functions(op, arguments))
    return "\n".join([*lines, "}\n"])


def _functions(op: Operator, arguments: list[Argument]) -> str:
    params = ", ".join(f'{{"{a.name}", BELAY_PARAM_{a.kind}, {a.flags}}}' for a in arguments)
    stores = "".join(f"  all[{i}].{a.member} = a{i};\n" for i, a in enumerate(arguments))
    export = 'extern "C" BELAY_API'
    return f"""const belay_param params[] = {{{params}}};
const belay_operator api = {{"aclnn{op.name}", params, {len(arguments)}, 0,
    [](belay_executor *executor, const belay_value *values) {{
      return belay_core_operator_plan(&op, executor, values);
    }}}};
{export} {_phase_one(op, [f"{a.type}a{i}" for i, a in enumerate(arguments)])} {{
  belay_argument all[{len(arguments)}] = {{}};
{stores}  return belay_operator_prepare(&api, all, workspaceSize, executor);
}}
{export} aclnnStatus aclnn{op.name}({RUN_PARAMETERS}) {{
  return belay_operator_launch(&api, workspace, workspaceSize, executor, stream);
}}"""


def cmake_package(name: str, toolkit: Path) -> str:
    """What find_package reads, in op_api/lib/cmake/<name>."""
    text = 'get_filename_component(belay_api "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)\n'
    for kind, file in (("static", f"lib{name}.a"), ("shared", "libcust_opapi.so")):
        text += f"""if(NOT TARGET {name}::{kind})
  add_library({name}::{kind} {kind.upper()} IMPORTED)
  set_target_properties({name}::{kind} PROPERTIES
    IMPORTED_LOCATION "${{belay_api}}/lib/{file}"
    INTERFACE_INCLUDE_DIRECTORIES "${{belay_api}}/include"
    INTERFACE_LINK_DIRECTORIES [==[{toolkit / "lib64"}]==]
    INTERFACE_LINK_LIBRARIES "ascendcl;nnopbase;belay;stdc++;m")
endif()
"""
    return text


def kernel_prelude(op: Operator) -> str:
    """The tiling structs, which a kernel uses with no header."""
    lines = [BANNER, '#include "kernel_tiling/kernel_tiling.h"']
    lines += [f"#define {name} {number}" for number, (name, _) in DTYPES.items()]
    lines += ["#define FORMAT_NCHW 0", "#define FORMAT_NHWC 1", "#define FORMAT_ND 2"]
    lines += ["#define FORMAT_NC1HWC0 3", "#define FORMAT_FRACTAL_NZ 29"]
    for name, members in op.structs.items():
        if name not in LIBRARY_STRUCTS:
            lines.append(f"struct {name} {{ {' '.join(f'{m} = {{}};' for m in members)} }};")
    if op.tiling_struct:
        lines.append(f"using BelayTilingData = {op.tiling_struct};")
    return "\n".join(lines) + "\n"


def type_macros(op: Operator, combination: int) -> list[str]:
    options = []
    for port in {**op.outputs, **op.inputs}.values():
        dtype, layout = port.types[combination]
        name = port.name.upper()
        options += [f"-DORIG_DTYPE_{name}={dtype}", f"-DFORMAT_{name}={layout}"]
        if dtype in DTYPES:
            options.append(f"-DDTYPE_{name}={DTYPES[dtype][1]}")
    return options
