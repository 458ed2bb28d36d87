"""A LAPACK that belay cannot call is refused by name."""

from installed import InstalledTest, run
from test_settings import PROGRAM

ROUTINES = [
    "dgesv",
    "dpotrf",
    "dgeqrf",
    "dorgqr",
    "dgesdd",
    "zgetrf",
    "zgesv",
    "zpotrf",
    "zgeqrf",
    "zungqr",
]
# Only the routine that belay tries has a body.
GETRF = """
void dgetrf_(INT *m, INT *n, double *a, INT *lda, INT *pivots, INT *info) {
  *pivots = 1;
  *info = *m == 1 && *n == 1 && *lda == 1 && *a != 0 ? 0 : -1;
}
"""


class LapackTest(InstalledTest):
    def invert_with(self, name, integer, routines):
        program = self.compile("program", "-lascendcl", "-lnnopbase", "-lopapi", code=PROGRAM)
        code = GETRF + "".join(f"void {routine}_(void) {{}}\n" for routine in routines)
        library = self.compile(name, "-shared", "-fPIC", f"-DINT={integer}", code=code)
        env = {"BELAY_LAPACK": str(library), "ASAN_OPTIONS": "detect_leaks=0"}
        return run(self.belay, "run", program, "", "invert", env=env).stderr

    def test_one_with_64_bit_integers(self):
        message = self.invert_with("libwide.so", "long", ROUTINES)
        self.assertIn("libwide.so has 64-bit integers (ILP64)", message)
        self.assertNotIn("LAPACK", self.invert_with("libnarrow.so", "int", ROUTINES))

    def test_one_that_lacks_a_routine(self):
        self.assertIn("it has no zungqr_", self.invert_with("libold.so", "int", ROUTINES[:-1]))
