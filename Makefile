# The short way in. CMake does the building; each target installs what it needs first.

BUILD ?= build/release
PREFIX ?= $(HOME)/.local/opt/belay
CMAKE_FLAGS ?=
JOBS ?= $(shell nproc)
FUZZ_SECONDS ?= 600
CUDA_PYTHON ?= python3
export BELAY_CACHE ?= $(HOME)/.cache/belay

# llama.cpp is built against an installed toolkit, as a user's would be.
STAGE = $(BUILD)-installed
LLAMA = PYTHONPATH=. "$(STAGE)/bin/belay" run -- python3

.PHONY: all configure toolkit install demo test test-sanitize lint stage test-llama bench-llama \
        torch-env test-torch test-op-db demo-torch fuzz-list test-full clean
.PHONY: test-cuda test-cuda-clients test-cuda-simulated bench-cuda
.PHONY: bench bench-docs test-wide test-checked
.NOTPARALLEL:

all: toolkit

configure:
	@tools/require.sh build
	@$(if $(CMAKE_FLAGS),,test -f "$(BUILD)/build.ninja" ||) \
	  cmake -S . -B "$(BUILD)" -G Ninja $(CMAKE_FLAGS)

toolkit: configure
	cmake --build "$(BUILD)" -j $(JOBS) --target toolkit

install: toolkit
	cmake --install "$(BUILD)" --prefix "$(PREFIX)"

demo: configure
	cmake --build "$(BUILD)" -j $(JOBS) --target demo
	"$(BUILD)/examples/demo"

test: configure
	@tools/require.sh test
	cmake --build "$(BUILD)" -j $(JOBS)
	ctest --test-dir "$(BUILD)" -j $(JOBS) --output-on-failure --no-tests=error

# The tests that use the API as a program should. Many of them assert that no workspace is needed.
test-checked: configure
	@tools/require.sh test
	cmake --build "$(BUILD)" -j $(JOBS)
	"$(BUILD)/bin/belay" run --check=no-token --suppressions tests/check/deliberate.supp -- \
	  ctest --test-dir "$(BUILD)" -j $(JOBS) --verbose --no-tests=error \
	  -R '^(ops_|kernels_map|executor_(random|workspace)|face_(common|l)|check_demo)' \
	  >"$(BUILD)/checked.log" || { grep -A30 -E ': belay: |tests failed' "$(BUILD)/checked.log"; false; }

test-sanitize:
	$(MAKE) test BUILD=build/asan CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_SANITIZE=address,undefined"
	$(MAKE) test BUILD=build/tsan CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_SANITIZE=thread"

# For a machine that lacks AVX-512: those kernels' logic, over portable vectors of the same width.
test-wide:
	$(MAKE) test BUILD=build/wide CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_EMULATE_AVX512=ON"

# With no GPU, each test is reported as skipped. CUDA_TESTS is a pattern that picks some.
CUDA_TESTS ?= .
CUDA_CTEST = ctest --test-dir "$(BUILD)" -j $(JOBS) --output-on-failure --no-tests=error -C cuda \
  -R '($(CUDA_TESTS)).*\.cuda$$'
SIMULATED = "$(BUILD)/tests/cuda/simulated"

test-cuda: configure
	@tools/require.sh test
	cmake --build "$(BUILD)" -j $(JOBS)
	$(CUDA_CTEST)
	@if command -v compute-sanitizer >/dev/null; then \
	  BELAY_TEST_WRAPPER="compute-sanitizer --error-exitcode 1 --report-api-errors no" \
	    $(CUDA_CTEST) -L correct; \
	else echo "skipped: the same under compute-sanitizer, which is not on the PATH"; fi

test-cuda-clients: stage torch-env
	"$(STAGE)/bin/belay" run --device cuda -- tests/cuda/clients.sh

# The same on the simulator, and then two kernels of each file for real GPUs. It needs the toolkit.
test-cuda-simulated: configure
	@tools/require.sh test
	cmake --build "$(BUILD)" -j $(JOBS)
	if $(SIMULATED) true; then \
	  $(SIMULATED) $(CUDA_CTEST) && $(SIMULATED) "$(BUILD)/tests/cuda/compile_kernels" 2 && \
	  $(SIMULATED) $(MAKE) test-cuda-clients; \
	fi

# Nothing else on an x86 machine compiles the Arm code, so warnings are errors here.
.PHONY: arm-sysroot test-arm lint-arm
ARM_BUILD ?= build/arm
ARM_SYSROOT = $(abspath $(BELAY_CACHE))/arm-sysroot
ARM = BUILD="$(ARM_BUILD)" CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_WERROR=ON \
  -DCMAKE_TOOLCHAIN_FILE=cmake/aarch64.cmake -DCMAKE_SYSROOT='$(ARM_SYSROOT)'"

arm-sysroot:
	@tools/require.sh arm
	@tools/arm_sysroot.sh "$(ARM_SYSROOT)"

test-arm: arm-sysroot
	$(MAKE) test $(ARM)
	@grep -E '^skipped: |SKIPPED \] [a-z]' "$(ARM_BUILD)/Testing/Temporary/LastTest.log" | uniq

# The NEON kernels, the other sources with Arm code, and one that includes each such header.
lint-arm: arm-sysroot
	@tools/require.sh lint
	$(MAKE) toolkit $(ARM)
	tools/tidy.sh "$(ARM_BUILD)" '\.neon\.c$$' src/base/pool.c $$(git grep -l __aarch64__ -- '*.c')

# clang-tidy reads the generated headers.
lint: toolkit
	tools/lint.sh "$(BUILD)"

stage: toolkit
	@tools/require.sh llama
	cmake --install "$(BUILD)" --prefix "$(STAGE)" >/dev/null

test-llama: stage
	$(LLAMA) tests/clients/llama/check_models.py
	$(LLAMA) tests/clients/llama/check_backend_ops.py

bench-llama: stage
	$(LLAMA) bench/llama.py $(BENCH_FLAGS)

.PHONY: bench-tools test-perfetto
bench-tools: stage
	$(LLAMA) bench/tool_costs.py $(BENCH_FLAGS)

test-perfetto: toolkit
	@tools/require.sh perfetto
	cmake --build "$(BUILD)" --target trace_scenarios
	cd tests/trace && BELAY_BUILD="$(abspath $(BUILD))" python3 -B -m unittest check_perfetto

TORCH = $(BELAY_CACHE)/torch-env
TORCH_PYTHON = "$(BUILD)/bin/belay" run -- "$(TORCH)/bin/python"

$(BUILD)/bench/libbench_aten.so: bench/native/aten.cpp bench/native/bench.h | configure torch-env
	c++ -std=c++20 -O2 -fPIC -shared -isystem "$(TORCH)/include" $< -o "$@" \
	  -L"$(TORCH)/lib" -Wl,-rpath,"$(TORCH)/lib" -ltorch_cpu -lc10

bench: stage torch-env $(BUILD)/bench/libbench_aten.so
	@tools/require.sh bench
	cmake --build "$(BUILD)" -j $(JOBS) --target bench_libraries
	BELAY_BENCH_LIBRARIES="$(BUILD)/bench" "$(STAGE)/bin/belay" run -- \
	  "$(TORCH)/bin/python" -m bench --json "$(BUILD)/bench.json" $(BENCH_FLAGS)

# CUDA_PYTHON is a Python whose PyTorch was built for CUDA.
bench-cuda: toolkit
	cmake --build "$(BUILD)" -j $(JOBS) --target bench_belay
	BELAY_BENCH_LIBRARIES="$(BUILD)/bench" "$(BUILD)/bin/belay" run --device cuda -- \
	  "$(CUDA_PYTHON)" -m bench --json "$(BUILD)/bench-cuda.json" $(BENCH_FLAGS)

bench-docs:
	python3 -m bench.report "$(BUILD)/bench.json"

torch-env:
	@tests/clients/torch/setup.sh

test-torch: toolkit torch-env
	@tools/require.sh torch
	"$(BUILD)/bin/belay" run -- tests/clients/torch/run.sh

# ENTRIES names some, as in ENTRIES="add linalg.*".
test-op-db: toolkit torch-env
	@tools/require.sh torch
	set -f; $(TORCH_PYTHON) -m tests.clients.torch.op_db $(ENTRIES)

demo-torch: toolkit torch-env
	$(TORCH_PYTHON) examples/torch_demo.py

fuzz-list:
	@tools/require.sh fuzz
	@mkdir -p build/fuzz/list-corpus
	clang -std=c11 -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all -Iinclude \
	  tests/fuzz/fuzz_list_desc.c -o build/fuzz/list
	cd build/fuzz && ./list list-corpus -use_value_profile=1 -max_total_time=$(FUZZ_SECONDS)

# FUZZ_SECONDS=0 gives each operator one turn. The library in this build serves no other program.
.PHONY: fuzz-operators
FUZZ_BUILD ?= build/fuzz-operators
fuzz-operators:
	$(MAKE) configure BUILD="$(FUZZ_BUILD)" CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_FUZZ_COVERAGE=ON \
	  -DBELAY_SANITIZE=address,undefined,float-cast-overflow -DCMAKE_C_FLAGS_RELWITHDEBINFO='-O1 -g1'"
	cmake --build "$(FUZZ_BUILD)" -j $(JOBS) --target fuzz_operators
	"$(FUZZ_BUILD)/tests/fuzz/fuzz_operators" --seconds $(FUZZ_SECONDS) \
	  --known tests/fuzz/operators/known_calls.txt $(FUZZ_FLAGS)

# The endurance tests at full depth. A program that cannot run on this machine exits with 77.
.PHONY: soak
SOAK_FUZZ_SECONDS ?= 60
soak: configure
	@tools/require.sh test
	$(MAKE) configure BUILD=build/tsan CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_SANITIZE=thread"
	$(MAKE) configure BUILD=build/asan CMAKE_FLAGS="$(CMAKE_FLAGS) -DBELAY_SANITIZE=address,undefined"
	cmake --build "$(BUILD)" -j $(JOBS) --target soak_programs
	cmake --build build/tsan -j $(JOBS) --target soak_threads
	cmake --build build/asan -j $(JOBS) --target soak_allocation
	build/tsan/tests/soak/soak_threads --full
	build/asan/tests/soak/soak_allocation --full each_refusal_is_survived
	for name in threads growth allocation far_strides large process unload; do \
	  "$(BUILD)/tests/soak/soak_$$name" --full || [ $$? = 77 ] || exit 1; \
	done
	$(MAKE) fuzz-operators FUZZ_SECONDS=$(SOAK_FUZZ_SECONDS)

.PHONY: package test-package exports
package:
	@tools/require.sh build
	@tools/require.sh package
	packaging/build.sh "$(BUILD)-package" dist

test-package: package torch-env
	@tools/require.sh test
	cd tests/package && PYTHONPATH=../toolkit python3 -B -m unittest -v test_packages

# Adds new public functions to the lists in abi/.
exports: toolkit
	python3 -B -m tools.exports --update "$(BUILD)"

test-full: test test-checked test-perfetto test-package lint test-sanitize test-wide test-llama \
           test-torch soak test-arm lint-arm test-cuda test-cuda-simulated

clean:
	rm -rf build
