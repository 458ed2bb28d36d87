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

STATIC_CLIENT = """cmake_minimum_required(VERSION 3.20)
project(client CXX)
find_package(scales REQUIRED)
file(GLOB headers "$ENV{ASCEND_HOME_PATH}/*-linux/include")
add_executable(main Op/main.cpp)
target_include_directories(main PRIVATE ${headers})
target_link_libraries(main PRIVATE scales::static)
"""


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
        presets = folder / "Op/CMakePresets.json"
        presets.write_text(
            presets.read_text().replace('"customize"', '"scales"').replace('"False"', '"True"')
        )
        script = """(cd Op; bash build.sh; build_out/custom_opp_*.run) >&2
            api=$ASCEND_OPP_PATH/vendors/scales/op_api
            ascendc-c++ $CXXFLAGS Op/main.cpp -I"$api/include" -L"$api/lib" -lcust_opapi -o main
            cat "$ASCEND_OPP_PATH/vendors/config.ini"
            LD_LIBRARY_PATH=$api/lib belay run --check -- ./main"""
        self.assertEqual(
            self.succeed(folder, script).splitlines(),
            [
                "load_priority=scales",
                "0: 5321 7641",
                "0: -310 -630",
                "561002: aclnnWeighNV2: its tiling function failed",
                "161002: aclnnWeighNV2: total has type float32, but with the "
                "types before it must be int32",
            ],
        )
        self.check_legacy_calls(folder)
        self.check_static_library(folder)

    def check_static_library(self, folder):
        (folder / "CMakeLists.txt").write_text(STATIC_CLIENT)
        script = """cp -r Op/build_out/op_api moved; rm -r Op/build_out moved/lib/*.so
            (cmake -B build -DCMAKE_PREFIX_PATH="$PWD/moved"; cmake --build build) >&2
            build/main"""
        self.assertEqual(
            self.succeed(folder, script).splitlines()[:2], ["0: 5321 7641", "0: -310 -630"]
        )
        # Nothing else is exported, so that two packages can be linked together.
        self.assertEqual(
            self.succeed(folder, "nm -gP --defined-only moved/lib/libscales.a").split()[1::4],
            ["aclnnWeighNV2", "aclnnWeighNV2GetWorkspaceSize"],
        )

    def check_legacy_calls(self, folder):
        self.succeed(folder, "ascendc-c++ $CXXFLAGS Op/legacy.cpp -lacl_op_compiler -o legacy")
        named = 'ASCEND_OPP_PATH= ASCEND_CUSTOM_OPP_PATH=":$PWD:$PWD/Op/build_out/scales" ./legacy'
        for command in ("belay run --check -- ./legacy", named):
            lines = self.succeed(folder, command).splitlines()
            self.assertEqual(lines[:2], ["0: 5123 7146", "0: 679 1359"])
            patterns = (
                "^107000: .*total is left out",
                "^107000: .*2 inputs, but it takes at least 3",
                "^107000: .*sign has another kind of value",
                "^100024: .*WeighNV3",
            )
            self.assertEqual(len(lines), 6)
            for line, pattern in zip(lines[2:], patterns):
                self.assertRegex(line, pattern)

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
