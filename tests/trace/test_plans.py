"""`belay run --graph`, read back through Graphviz."""

import subprocess
from xml.etree import ElementTree

from recorded import ODD_NAME, ODD_NAME_PRINTED, RecordedTest

SVG = "{http://www.w3.org/2000/svg}"


class PlansTest(RecordedTest):
    def draw(self, path):
        """The texts of each node, cluster and edge, and of the graph as `plan`."""
        result = subprocess.run(["dot", "-Tsvg", path], capture_output=True, check=True)
        self.assertEqual(result.stderr, b"")
        return {
            group.findtext(SVG + "title"): [t.text.strip() for t in group.findall(SVG + "text")]
            for group in ElementTree.fromstring(result.stdout).iter(SVG + "g")
        }

    def test_each_distinct_plan_has_one_file_across_runs(self):
        for _ in range(2):
            self.record("--graph plans", "pipeline")
        product, softmax = sorted((self.folder / "plans").iterdir())
        self.assertRegex(product.name, r"^aclnnMatmul-[0-9a-f]{12}\.dot$")
        self.assertIn(["mat2", "float32 [192, 192]"], self.draw(product).values())
        self.assertEqual(self.draw(softmax)["plan"][0], "aclnnSoftmax")

    def test_a_drawing_shows_fusion_and_the_workspace_and_keeps_names_as_text(self):
        self.record("--graph plans", "named", ODD_NAME)
        [path] = (path for path in self.folder.rglob("*") if path.is_file())
        self.assertRegex(str(path.relative_to(self.folder)), r"^plans/custom-\w+\.dot$")
        drawn = self.draw(path)
        summary = "6 nodes in 4 tasks, 512 bytes of workspace"
        folded = "1 node folded into loads and stores, or dropped"
        self.assertEqual(drawn["plan"], [ODD_NAME_PRINTED, summary, folded])
        self.assertEqual(drawn["cluster0"], ["task 0: 2 nodes fused"])
        self.assertEqual(drawn["in3"], [ODD_NAME_PRINTED, "float32 [8, 8]"])
        self.assertEqual((drawn["task0_1"][0], drawn["task0_0"][0]), ("mul", "sigmoid"))
        way = [
            "in3",
            "task0_1",
            "task0_0",
            "t0",
            "task1_0",
            "t1",
            "task2_0",
            "t2",
            "task3_0",
            "out4",
        ]
        edges = {f"{a}->{b}" for a, b in zip(way, way[1:])}
        self.assertEqual({name for name in drawn if "->" in name}, edges)
        self.assertEqual(drawn["workspace"][5:], ["0 to 256", "t0", "t2", "256 to 512", "t1"])

    def test_a_folder_that_cannot_be_written_is_refused(self):
        (self.folder / "file").touch()
        self.assert_refused_at_once("--graph", "file", "Not a directory")
