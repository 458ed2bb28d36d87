"""Operator projects: the tutorial's, and one with every kind of argument."""

import json
import re
import shutil

from kernels import HERE, KernelTest, blocks, compare, steps

TUTORIAL = "docs/ascend-c.md"

DESCRIPTION = {
    "op": "WeighNV2",
    "input_desc": [{"name": "parts", "param_type": "dynamic", "format": ["ND"], "type": ["int32"]}],
    "output_desc": [{"name": "total", "format": "ND", "type": "int32"}],
    "attr": [{"name": "weights", "type": "list_int"}],
}


class Projects(KernelTest):
    def test_the_tutorial(self):
        """tests/clients/torch runs its step in Python."""
        make, enter, *work, rebuild, check = (
            step for step in steps(TUTORIAL) if not step[0].startswith("python ")
        )
        folder = self.folder_with()
        self.succeed(folder, make[0])
        self.assertIn(
            "holds a project already", self.shell(folder, "belay new operator scaled-add").stderr
        )
        folder /= enter[0].removeprefix("cd ")
        for line, shown in work:
            compare(shown, self.shell(folder, line), folder)

        kernel = folder / "op_kernel/scaled_add.cpp"
        removed = "".join(re.findall(r"(?m)^-(.*\n)", *blocks(TUTORIAL, "diff")))
        # Many kernels have this guard, though they ask for no workspace.
        start, guard = "GM_ADDR tilingData) {", " if (workspace == nullptr) return;"
        self.assertIn(start, kernel.read_text())
        kernel.write_text(kernel.read_text().replace(removed, "").replace(start, start + guard))
        self.succeed(folder, rebuild[0])
        result = self.shell(folder, check[0])
        self.assertEqual(
            (result.returncode, result.stdout), (66, "0 of 300001 elements are wrong\n")
        )
        compare(check[1], result, folder)

    def test_msopgen_and_every_kind_of_argument(self):
        folder = self.folder_with(op_json="\ufeff" + json.dumps([DESCRIPTION]))
        self.succeed(folder, "msopgen gen -i op.json -c ai_core-Ascend910B1 -lan cpp -out Op")
        outline = (folder / "Op/op_host/weigh_nv2.cpp").read_text()
        self.assertIn('Input("parts").ParamType(DYNAMIC).DataType({ge::DT_INT32})', outline)
        shutil.copytree(HERE / "weigh", folder / "Op", dirs_exist_ok=True)
        script = """(cd Op; bash build.sh; build_out/custom_opp_*.run) >&2
            api=$ASCEND_OPP_PATH/vendors/customize/op_api
            ascendc-c++ $CXXFLAGS Op/main.cpp -I"$api/include" -L"$api/lib" -lcust_opapi -o main
            cat "$ASCEND_OPP_PATH/vendors/config.ini"
            LD_LIBRARY_PATH=$api/lib belay run --check -- ./main"""
        self.assertEqual(
            self.succeed(folder, script).splitlines(),
            [
                "load_priority=customize",
                "0: 5321 7641",
                "0: -310 -630",
                "561002: aclnnWeighNV2: its tiling function failed",
                "161002: aclnnWeighNV2: total has type float32, but with the "
                "types before it must be int32",
            ],
        )

    def test_bad_descriptions_are_refused(self):
        for text, message in (
            ("[{", "is no list of operators"),
            ('[{"op": "a b"}]', "'a b'"),
            ("[{}]", "'op'"),
        ):
            result = self.shell(
                self.folder_with(op_json=text), "msopgen gen -i op.json -c ai_core-A2"
            )
            self.assertEqual(result.returncode, 1)
            self.assertIn(message, result.stderr)
        self.assertIn("must be letters", self.shell(self.scratch, "belay new operator ../x").stderr)
