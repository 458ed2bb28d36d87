"""Writes the text of the generated files."""

from __future__ import annotations

import json
import textwrap
from itertools import groupby

from . import emit_chips
from .chips import Limit, Limits
from .model import TYPE_GROUPS, TYPE_SETS, Block, Declarations, Operator, Param, declare
from .parse import ROOT, full_name

NOTICE = "// Generated from the operator declarations. Do not edit.\n"


def quote(text: str) -> str:
    return json.dumps(text).replace("??", "?\\?")


def wrap(text: str, prefix: str = "", indent: str = "    ") -> str:
    return textwrap.fill(
        text, 100, initial_indent=prefix, subsequent_indent=indent, break_on_hyphens=False
    )


def signatures(operator: Operator) -> tuple[str, str]:
    params = ", ".join(param.c_declaration for param in operator.params)
    return (
        f"ACLNN_API aclnnStatus {operator.name}GetWorkspaceSize({params}, "
        "uint64_t *workspaceSize, aclOpExecutor **executor)",
        f"ACLNN_API aclnnStatus {operator.name}(void *workspace, uint64_t workspaceSize, "
        "aclOpExecutor *executor, aclrtStream stream)",
    )


def bounding_signatures(operator: Operator) -> list[str]:
    """No workspace follows the values of slots, so phase one itself gives the largest."""
    first = signatures(operator)[0].replace("GetWorkspaceSize", "GetMaxWorkspaceSize")
    return [first] if operator.name in map(full_name, operator.block.bounds) else []


def header(name: str, operators: list[Operator]) -> str:
    guard = f"ACLNNOP_ACLNN_{name.upper()}_H_"
    lines = [f"{NOTICE}#ifndef {guard}\n#define {guard}\n", '#include "aclnn/aclnn_base.h"\n']
    lines.append('#ifdef __cplusplus\nextern "C" {\n#endif\n')
    for operator in operators:
        optional = [p.name for p in operator.params if p.optional and not p.refused]
        comments = [operator.block.doc, f"Types: {operator.types_text}.", *operator.notes]
        comments += [f"May be null: {', '.join(optional)}."] * bool(optional)
        lines += [wrap(comment, "// ", "// ") for comment in comments]
        prototypes = [*signatures(operator), *bounding_signatures(operator)]
        lines += [wrap(f"{signature};") for signature in prototypes] + [""]
    lines += [f"{text}\n" for text in dict.fromkeys(op.block.declares for op in operators) if text]
    lines.append(f"#ifdef __cplusplus\n}}\n#endif\n\n#endif  // {guard}\n")
    return "\n".join(lines)


def umbrella(names: list[str]) -> str:
    """A header that only includes others, so it needs no guard."""
    return NOTICE + "".join(f'#include "aclnnop/{name}"\n' for name in names)


def param_row(operator: Operator, param: Param) -> str:
    flags = [*param.kind.access]
    flags += [
        flag for flag in ("OPTIONAL", "SLOT", "REFUSED", "ORDERED") if getattr(param, flag.lower())
    ]
    dtypes = [TYPE_SETS[word] for word in operator.types_of(param) if param.kind.is_tensor]
    formats = [
        f"BELAY_FORMAT(ACL_FORMAT_{name})" for name in operator.block.formats.get(param.name, [])
    ]
    return (
        f'    {{.name = "{param.name}", .kind = BELAY_PARAM_{param.kind.enum}, '
        f".flags = {' | '.join(f'BELAY_PARAM_{flag}' for flag in flags) or 0}, "
        f".dtypes = {' | '.join(dtypes) or 0}, .only = {param.only}, "
        f".formats = {' | '.join(formats) or 0}}},"
    )


def plan_function(operator: Operator) -> str:
    """The plan, with each argument in a variable, so that the compiler reports an unused one."""
    block = operator.block
    names = {param.name for param in operator.params}
    lines = [
        f"static belay_status plan_{operator.name}(belay_executor *ex, const belay_value *v_) {{"
    ]
    for index, param in enumerate(operator.params):
        if not param.refused and param.name not in block.ignores:
            cast = f"({param.plan_type})" if param.kind.is_number and not param.slot else ""
            lines.append(
                f"  {declare(param.plan_type, param.name)} = {cast}v_[{index}].{param.member};"
            )
    lines += [f"  {declare(param.plan_type, param.name)} = {{0}};" for param in operator.lacking]
    updated = [param for param in operator.params if len(param.kind.access) == 2]
    if updated and "out" not in names:
        alias = declare(updated[0].plan_type, "out")
        lines.append(f"  __attribute__((unused)) {alias} = {updated[0].name};")
    return "\n".join([*lines, body(block, block.plan, block.plan_line)])


def body(block: Block, text: str, line: int) -> str:
    code = text if text.startswith("{") else f"  return {text};"
    return f"#line {line} {quote(str(block.path.relative_to(ROOT)))}\n{code}\n}}"


def check_function(operator: Operator) -> str:
    """The check of slots, which sees tensors, integer arrays and numbers as they were passed."""
    block = operator.block
    if not block.check:
        return ""
    lines = [f"static belay_status check_{operator.name}(const belay_argument *a_) {{"]
    for index, param in enumerate(operator.params):
        kind, given = param.kind, f"a_[{index}]"
        if kind.enum == "INT_ARRAY":
            value = f'belay_ints_of({given}.handle, "{param.name}")'
        elif kind.is_number or kind.enum == "STRING":
            value = f"({kind.plan_type}){given}.{kind.member}"
        elif kind.enum == "TENSOR_LIST":
            value = f'belay_tensors_of({given}.handle, "{param.name}")'
        elif kind.enum in ("TENSOR", "SCALAR"):
            value = f"{given}.handle"
        else:
            continue
        lines.append(f"  __attribute__((unused)) {declare(kind.plan_type, param.name)} = {value};")
    lines += [
        f"  __attribute__((unused)) {declare(param.kind.plan_type, param.name)} = {{0}};"
        for param in operator.lacking
    ]
    return "\n".join([*lines, body(block, block.check, block.check_line)])


def argument(param: Param) -> str:
    if param.kind.enum == "INTEGER":
        return f"{{.integer = (int64_t){param.name}}}"
    return f"{{.{'real' if param.kind.enum == 'REAL' else 'handle'} = {param.name}}}"


def phase_one(operator: Operator, signature: str) -> str:
    row = f"belay_operator_{operator.name}"
    return f"""{signature};
{signature} {{
  const belay_argument arguments_[] = {{{", ".join(map(argument, operator.params))}}};
  return belay_operator_prepare(&{row}, arguments_, workspaceSize, executor);
}}
"""


def definition(operator: Operator, limits: list[Limit]) -> str:
    name = operator.name
    first, second = signatures(operator)
    rows = "\n".join(param_row(operator, param) for param in operator.params)
    return f"""
{plan_function(operator)}
{check_function(operator)}

static const belay_param params_{name}[] = {{
{rows}
}};
{emit_chips.table(operator, limits)}
static uint64_t calls_{name};
const belay_operator belay_operator_{name} = {{
    .name = "{name}", .params = params_{name}, .param_count = {len(operator.params)},
    .plan = plan_{name}, .call_count = &calls_{name}, .chip_limits = &limits_{name},
    .check = {f"check_{name}" if operator.block.check else "NULL"},
    .summary = {quote(operator.block.doc)}, .types = {quote(operator.types_text)},
    .staged = {quote(operator.block.staged) if operator.block.staged else "NULL"}}};

{"".join(phase_one(operator, each) for each in [first, *bounding_signatures(operator)])}
{second};
{second} {{
  return {operator.block.launch}(
      &belay_operator_{name}, workspace, workspaceSize, executor, stream);
}}
"""


def source(file: Declarations, limits: Limits) -> str:
    includes = ["aclnn/aclnn_base.h", "belay/expect.h", "executor/chip_check.h", *file.includes]
    return "".join(
        [NOTICE, "#include <inttypes.h>\n#include <math.h>\n"]
        + [f'#include "{include}"\n' for include in includes]
        + [definition(op, limits[op.name]) for block in file.blocks for op in block.operators]
    )


def table(operators: list[Operator]) -> str:
    symbols = [f"belay_operator_{operator.name}" for operator in operators]
    return "".join(
        [NOTICE, '#include "belay/operator.h"\n\n']
        + [f"extern const belay_operator {symbol};\n" for symbol in symbols]
        + ["\nstatic const belay_operator *const operators[] = {\n"]
        + [f"    &{symbol},\n" for symbol in symbols]
        + ["};\n\nconst belay_operator *const *belay_operators(size_t *out_count) {\n"]
        + ["  if (out_count) *out_count = BELAY_COUNT_OF(operators);\n  return operators;\n}\n"]
    )


DOCS_HEAD = """\
# Operators

<!-- Generated from src/ops by `python3 -m tools.opgen docs`. Do not edit. -->

belay has {count} operators. `aclnnX` stands for the pair `aclnnXGetWorkspaceSize` and `aclnnX`,
whose prototypes are in `aclnnop/aclnn_<header>.h`. All of them take any strides and offsets, and
follow PyTorch's rules for broadcasting and type promotion. A refused argument must be null or
empty, or have the value shown; anything else gives 161002 and a message that names it.

| Word | Types |
|---|---|
{groups}
| any | every type of whole bytes |
| every | those, and the types narrower than a byte |
"""


def docs(files: list[Declarations], limits: Limits) -> str:
    blocks = [block for file in files for block in file.blocks]
    groups = "\n".join(f"| {word} | {', '.join(parts)} |" for word, parts in TYPE_GROUPS.items())
    lines = [DOCS_HEAD.format(count=len(limits), groups=groups)]
    for family, members in groupby(blocks, lambda block: block.path.parent.name):
        lines += [f"## {family.capitalize()}\n", "| Operators | Header | Types | Result |"]
        lines.append("|---|---|---|---|")
        for block in members:
            widest = max(block.operators, key=lambda operator: len(operator.params))
            cells = [
                " ".join(f"`{operator.name}`" for operator in block.operators),
                ", ".join(block.headers),
                widest.types_text,
                " ".join([block.doc.rstrip(".") + ".", *widest.notes]),
            ]
            lines.append("| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |")
        lines.append("")
    return "\n".join([*lines, emit_chips.docs(limits)])
