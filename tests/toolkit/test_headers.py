"""Programs in the styles of the vendor's manual compile against the installed headers."""

from installed import InstalledTest

CONST_OUTPUTS = """
aclnnStatus f(const aclTensor *t, const aclScalar *s, uint64_t *n, aclOpExecutor **e) {
  return aclnnRmsNormGetWorkspaceSize(t, t, 1e-5, t, t, n, e) |
         aclnnAddRmsNormGetWorkspaceSize(t, t, t, 1e-5, t, t, t, n, e) |
         aclnnReluGetWorkspaceSize(t, t, n, e) | aclnnSwiGluGetWorkspaceSize(t, 0, t, n, e) |
         aclnnInplaceAddGetWorkspaceSize(t, t, s, n, e) | aclnnInplaceOneGetWorkspaceSize(t, n, e);
}
aclnnStatus (*const table[])(const aclTensor *, const aclTensor *, aclTensor *, uint64_t *,
                             aclOpExecutor **) = {
    aclnnMulGetWorkspaceSize, aclnnDivGetWorkspaceSize};
int main(void) { return 0; }
"""


class Headers(InstalledTest):
    def test_a_group_has_its_header_and_its_library(self):
        for group in ("math", "nn", "cv", "transformer"):
            code = f'#include "aclnnop/aclnn_ops_{group}.h"\n{CONST_OUTPUTS}'
            self.compile(group, f"-lopapi_{group}", code=code)

    def test_each_header_is_also_in_level2(self):
        folder = self.root / "include/aclnnop"
        names = {path.name for path in folder.glob("*.h") if "_ops_" not in path.name}
        self.assertEqual({path.name for path in folder.glob("level2/*")}, names)
        code = '#include "aclnnop/level2/aclnn_topk.h"\n'
        code += "int main(void) { return aclnnTopk(0, 0, 0, 0); }"
        self.compile("level2", "-lopapi", code=code)
