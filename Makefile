# The short way in. CMake does the building; each target installs what it needs first.
#
# `make help` prints the ## lines: each describes the target or the setting below it.

### Settings, as in `make test BUILD=build/debug`

## the build tree
BUILD ?= build/release
## where `install` puts the toolkit
PREFIX ?= $(HOME)/.local/opt/belay
## more options for CMake
CMAKE_FLAGS ?=
## how many compilers or tests run at once
JOBS ?= $(shell nproc)
## where clients and tools are downloaded to
export BELAY_CACHE ?= $(HOME)/.cache/belay
## options for a benchmark
BENCH_FLAGS ?=
## the entries that `test-op-db` runs, as in "add linalg.*"; all by default
ENTRIES ?=
## what `test-vllm` gives pytest
VLLM_TESTS ?= tests/clients/vllm
## the tests that `record-cases` runs
OPS_TESTS ?= tests/ops --ignore tests/ops/atb
## how long a fuzzer runs; 0 gives each operator one turn
FUZZ_SECONDS ?= 600
## the same within `soak`
SOAK_FUZZ_SECONDS ?= 60
## options for `fuzz-operators`
FUZZ_FLAGS ?=
## its build tree
FUZZ_BUILD ?= build/fuzz-operators
## the cross build's tree
ARM_BUILD ?= build/arm
## a pattern that picks tests for `test-cuda`
CUDA_TESTS ?= .
## a Python whose PyTorch was built for CUDA, for `bench-cuda`
CUDA_PYTHON ?= python3

CTEST = ctest --test-dir "$(BUILD)" -j $(JOBS) --output-on-failure --no-tests=error

# The arguments that point another run of make at a special build.
ASAN = BUILD=build/asan CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_SANITIZE=address,undefined"
TSAN = BUILD=build/tsan CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_SANITIZE=thread"
ARM_SYSROOT = $(abspath $(BELAY_CACHE))/arm-sysroot
# Nothing else on an x86 machine compiles the Arm code, so warnings are errors there.
ARM = BUILD="$(ARM_BUILD)" CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_WERROR=ON \
  -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DCMAKE_SYSROOT='$(ARM_SYSROOT)'"

# llama.cpp is built against an installed toolkit, as a user's would be.
STAGE = $(BUILD)-installed
LLAMA = PYTHONPATH=. "$(STAGE)/bin/belay" run -- python3

TORCH = $(BELAY_CACHE)/torch-env
TORCH_PYTHON = "$(BUILD)/bin/belay" run -- "$(TORCH)/bin/python"

CUDA_CTEST = $(CTEST) -C cuda -R '($(CUDA_TESTS)).*\.cuda$$'
SIMULATED = "$(BUILD)/tests/cuda/simulated"

.NOTPARALLEL:

### Build and run
.PHONY: all toolkit install demo demo-torch package clean help

all: toolkit

## build the libraries and the command (the default)
toolkit: configure
	cmake --build "$(BUILD)" -j $(JOBS) --target toolkit

## install them in PREFIX
install: toolkit
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

## build and run a transformer block in C
demo: toolkit
	cmake --build "$(BUILD)" -j $(JOBS) --target demo
	"$(BUILD)/examples/demo"

## run a PyTorch script on belay
demo-torch: torch-env
	$(TORCH_PYTHON) examples/torch_demo.py

## write a tarball, a .deb and a wheel to dist/
package:
	@tools/require.sh build
	@tools/require.sh package
	packaging/build.sh "$(BUILD)-package" dist

## remove build/
clean:
	rm -rf build

## print this
help:
	@awk -f tools/make_help.awk Makefile

### Tests
.PHONY: test test-checked test-sanitize test-wide test-arm test-package test-perfetto test-llama \
        test-torch test-torch-versions test-vllm test-ascendc test-op-db test-cuda test-cuda-clients \
        test-cuda-simulated test-full

## the unit tests, once per instruction set
test: test-programs
	$(CTEST)

# Many of them assert that no workspace is needed.
## those that use the API as a program should, under the checker
test-checked: test-programs
	"$(BUILD)/bin/belay" run --check=no-token --suppressions tests/check/deliberate.supp -- \
	  ctest --test-dir "$(BUILD)" -j $(JOBS) --verbose --no-tests=error \
	  -R '^(ops_|kernels_map|executor_(random|workspace)|face_(common|l)|check_demo)' \
	  >"$(BUILD)/checked.log" || { grep -A30 -E ': belay: |tests failed' "$(BUILD)/checked.log"; false; }

## the unit tests under ASan with UBSan, and under TSan
test-sanitize:
	$(MAKE) test $(ASAN)
	$(MAKE) test $(TSAN)

## the AVX-512 kernels over portable vectors, for a machine without it
test-wide:
	$(MAKE) test BUILD=build/wide CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_EMULATE_AVX512=ON"

## cross-build for aarch64, and test under qemu
test-arm: arm-sysroot
	$(MAKE) test $(ARM)
	@grep -E '^skipped: |SKIPPED \] [a-z]' "$(ARM_BUILD)/Testing/Temporary/LastTest.log" | uniq

## install each package, and use it
test-package: package torch-env
	@tools/require.sh test
	cd tests/package && PYTHONPATH=../toolkit python3 -B -m unittest -v test_packages

## read the traces with Perfetto
test-perfetto: toolkit
	@tools/require.sh perfetto
	cmake --build "$(BUILD)" --target trace_scenarios
	cd tests/trace && BELAY_BUILD="$(abspath $(BUILD))" python3 -B -m unittest check_perfetto

## llama.cpp's models and operator tests
test-llama: stage
	$(LLAMA) tests/clients/llama/check_models.py
	$(LLAMA) tests/clients/llama/check_backend_ops.py

## operators and models against CPU PyTorch
test-torch: torch-env
	@tools/require.sh torch
	"$(BUILD)/bin/belay" run -- tests/clients/torch/run.sh

## the oldest and the newest torch-npu that can be installed
test-torch-versions: toolkit
	@tools/require.sh torch
	"$(BUILD)/bin/belay" run -- tests/clients/torch/versions.sh

## vllm-ascend's models, server and own tests
test-vllm: vllm-env
	@tools/require.sh torch
	"$(BUILD)/bin/belay" run -- "$(BELAY_CACHE)/vllm-env/bin/python" -m pytest $(VLLM_TESTS)

## the Ascend C kernels of llama.cpp and vllm-ascend
test-ascendc: stage torch-env
	"$(STAGE)/bin/belay" run -- "$(TORCH)/bin/python" -B -m pytest --import-mode=prepend tests/clients/ascendc

## PyTorch's own samples for each operator
test-op-db: torch-env
	@tools/require.sh torch
	set -f; $(TORCH_PYTHON) -m tests.clients.torch.op_db $(ENTRIES)

## the tests on a GPU; with none, each is reported as skipped
test-cuda: test-programs
	$(CUDA_CTEST)
	@if command -v compute-sanitizer >/dev/null; then \
	  BELAY_TEST_WRAPPER="compute-sanitizer --error-exitcode 1 --report-api-errors no" \
	    $(CUDA_CTEST) -L correct; \
	else echo "skipped: the same under compute-sanitizer, which is not on the PATH"; fi

## llama.cpp and PyTorch on a GPU
test-cuda-clients: stage torch-env
	"$(STAGE)/bin/belay" run --device cuda -- tests/cuda/clients.sh

# It also compiles what it ran for real GPUs: every kernel, or with BELAY_TEST_FRACTION a share.
## those two on the simulator; fails without the CUDA toolkit
test-cuda-simulated: test-programs
	$(SIMULATED) $(CUDA_CTEST)
	$(SIMULATED) "$(BUILD)/tests/cuda/compile_kernels"
	$(SIMULATED) $(MAKE) test-cuda-clients bench-cuda CUDA_PYTHON="$(TORCH)/bin/python" \
	  BENCH_FLAGS=--rehearse

## the tests, the linters and `soak`, in every kind of build
test-full: test test-checked test-perfetto test-package lint test-sanitize test-wide test-llama \
           test-torch test-torch-versions test-vllm test-ascendc soak test-arm lint-arm test-cuda \
           test-cuda-simulated

### Endurance
.PHONY: soak fuzz-operators fuzz-list

# A program that cannot run on this machine exits with 77.
## the endurance tests at full depth, and a short fuzz
soak: configure
	@tools/require.sh test
	$(MAKE) configure $(TSAN)
	$(MAKE) configure $(ASAN)
	cmake --build "$(BUILD)" -j $(JOBS) --target soak_programs
	cmake --build build/tsan -j $(JOBS) --target soak_threads
	cmake --build build/asan -j $(JOBS) --target soak_allocation
	build/tsan/tests/soak/soak_threads --full
	build/asan/tests/soak/soak_allocation --full each_refusal_is_survived
	for name in threads growth allocation far_strides large process unload; do \
	  "$(BUILD)/tests/soak/soak_$$name" --full || [ $$? = 77 ] || exit 1; \
	done
	$(MAKE) fuzz-operators FUZZ_SECONDS=$(SOAK_FUZZ_SECONDS)

# The library in this build serves no other program.
## call every operator with random arguments, under sanitizers
fuzz-operators:
	$(MAKE) configure BUILD="$(FUZZ_BUILD)" CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_FUZZ_COVERAGE=ON \
	  -DBELAY_SANITIZE=address,undefined,float-cast-overflow -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g1'"
	cmake --build "$(FUZZ_BUILD)" -j $(JOBS) --target fuzz_operators
	"$(FUZZ_BUILD)/tests/fuzz/fuzz_operators" --seconds $(FUZZ_SECONDS) \
	  --known tests/fuzz/operators/known $(FUZZ_FLAGS)

## fuzz the reader of tensor list descriptors
fuzz-list:
	@tools/require.sh fuzz
	@mkdir -p build/fuzz/list-corpus
	clang -std=c11 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Iinclude \
	  tests/fuzz/fuzz_list_desc.c -o build/fuzz/list
	cd build/fuzz && ./list list-corpus -use_value_profile=1 -max_total_time=$(FUZZ_SECONDS)

### Upkeep
.PHONY: lint lint-arm exports record-cases

# clang-tidy reads the generated headers.
## formatters, linters and the order of the layers
lint: toolkit
	tools/lint.sh "$(BUILD)"

# The NEON kernels, the other sources with Arm code, and one that includes each such header.
## clang-tidy on the Arm code
lint-arm: arm-sysroot
	@tools/require.sh lint
	$(MAKE) toolkit $(ARM)
	tools/tidy.sh "$(ARM_BUILD)" '\.neon\.c$$' src/base/pool.c $$(git grep -l __aarch64__ -- '*.c')

## add new public functions to the lists in abi/
exports: toolkit
	python3 -B -m tools.exports --update "$(BUILD)"

## take each operator's case for `make test` from its Python tests
record-cases: torch-env
	cmake --build "$(BUILD)" -j $(JOBS) --target recording_belay
	TASK_QUEUE_ENABLE=0 BELAY_RECORDED_CALLS="$(abspath $(BUILD))/recorded.jsonl" \
	  "$(BUILD)/bin/belay" run -- env LD_PRELOAD="$(abspath $(BUILD))/tests/ops/cases/libbelay.so" \
	  "$(TORCH)/bin/python" -m pytest -q -p tests.ops.cases.record $(OPS_TESTS)

### Benchmarks
.PHONY: bench bench-docs bench-llama bench-tools bench-cuda

## time operators and models beside their peers
bench: stage torch-env vllm-env $(BUILD)/bench/libbench_aten.so
	@tools/require.sh bench
	"$(TORCH)/bin/python" -m pip install --quiet --root-user-action=ignore -r bench/requirements.txt
	cmake --build "$(BUILD)" -j $(JOBS) --target bench_libraries
	BELAY_BENCH_LIBRARIES="$(BUILD)/bench" "$(STAGE)/bin/belay" run -- \
	  "$(TORCH)/bin/python" -m bench --json "$(BUILD)/bench.json" $(BENCH_FLAGS)

## put those figures in docs/performance.md
bench-docs:
	python3 -m bench.report "$(BUILD)/bench.json"

## time llama.cpp
bench-llama: stage
	$(LLAMA) bench/llama.py $(BENCH_FLAGS)

## time the checker and the recorders
bench-tools: stage
	$(LLAMA) bench/tool_costs.py $(BENCH_FLAGS)

## time the CUDA device beside PyTorch
bench-cuda: toolkit
	cmake --build "$(BUILD)" -j $(JOBS) --target bench_belay
	BELAY_BENCH_LIBRARIES="$(BUILD)/bench" "$(BUILD)/bin/belay" run --device cuda -- \
	  "$(CUDA_PYTHON)" -m bench --json "$(BUILD)/bench-cuda.json" $(BENCH_FLAGS)

# Steps of the targets above.
.PHONY: configure test-programs stage torch-env vllm-env arm-sysroot

configure:
	@tools/require.sh build
	@$(if $(CMAKE_FLAGS),,test -f "$(BUILD)/build.ninja" ||) \
	  cmake -S . -B "$(BUILD)" -G Ninja $(CMAKE_FLAGS)

test-programs: configure
	@tools/require.sh test
	cmake --build "$(BUILD)" -j $(JOBS)

stage: toolkit
	@tools/require.sh llama
	cmake --install "$(BUILD)" --prefix "$(STAGE)" >/dev/null

torch-env: toolkit
	@"$(BUILD)/bin/belay" setup pytorch "$(TORCH)" --requirements tests/clients/torch/requirements.txt

vllm-env: toolkit
	@"$(BUILD)/bin/belay" setup vllm "$(BELAY_CACHE)/vllm-env"

arm-sysroot:
	@tools/require.sh arm
	@tools/arm_sysroot.sh "$(ARM_SYSROOT)"

$(BUILD)/bench/libbench_aten.so: bench/native/aten.cpp bench/native/bench.h | configure torch-env
	c++ -std=c++20 -O2 -fPIC -shared -isystem "$(TORCH)/include" $< -o "$@" \
	  -L"$(TORCH)/lib" -Wl,-rpath,"$(TORCH)/lib" -ltorch_cpu -lc10
