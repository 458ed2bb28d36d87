// The profiles. Each row has the values of the 910A, 310P, A2, A3, 310B and 950.
#include "base/chip.h"

#define KIB(count) (INT64_C(count) << 10)
#define MIB(count) (INT64_C(count) << 20)
#define DOCUMENTED (BELAY_ON_910A_310P | BELAY_ON_A2_A3)

static const char manual[] = "the manual";
static const char example[] = "an example in the manual";
static const char torch_npu[] = "torch-npu's source";

const belay_fact belay_chip_facts[BELAY_FACT_COUNT] = {
    [BELAY_FACT_CUBE_CORES] = {"cube cores", {32, 10, 24, 24, 1, 24}, 0, DOCUMENTED, example},
    [BELAY_FACT_VECTOR_CORES] =
        {"vector cores", {32, 8, 48, 48, 1, 48}, 0, BELAY_ON_310P | BELAY_ON_A2_A3, example},
    [BELAY_FACT_UB_BYTES] = {"unified buffer",
                             {KIB(256), KIB(256), KIB(192), KIB(192), KIB(256), KIB(192)},
                             BELAY_ON_A2,
                             BELAY_ON_A3,
                             torch_npu},
    [BELAY_FACT_L1_BYTES] = {"L1 buffer",
                             {KIB(1024), KIB(1024), KIB(512), KIB(512), KIB(1024), KIB(512)},
                             BELAY_ON_A2,
                             BELAY_ON_A3,
                             torch_npu},
    [BELAY_FACT_L0A_BYTES] = {"L0A buffer",
                              {KIB(64), KIB(64), KIB(64), KIB(64), KIB(64), KIB(64)},
                              0,
                              BELAY_ON_A2_A3,
                              torch_npu},
    [BELAY_FACT_L0B_BYTES] = {"L0B buffer",
                              {KIB(64), KIB(64), KIB(64), KIB(64), KIB(64), KIB(64)},
                              0,
                              BELAY_ON_A2_A3,
                              torch_npu},
    [BELAY_FACT_L0C_BYTES] = {"L0C buffer",
                              {KIB(256), KIB(256), KIB(128), KIB(128), KIB(128), KIB(128)},
                              0,
                              BELAY_ON_A2_A3,
                              torch_npu},
    // Cards with one chip come in several sizes.
    [BELAY_FACT_MEMORY_BYTES] = {"memory",
                                 {MIB(32768), MIB(24576), MIB(62432), MIB(62740), MIB(8192),
                                  MIB(62740)},
                                 0,
                                 BELAY_ON_A2_A3,
                                 "reports ggml-org/llama.cpp#10563, sgl-project/sglang#29838"},
    [BELAY_FACT_STREAMS] = {"streams", {2048, 1024, 1984, 1984, 1024, 1984}, DOCUMENTED, 0, manual},
    [BELAY_FACT_CONTEXT_STREAMS] =
        {"streams of a context", {1, 2, 1, 1, 1, 1}, DOCUMENTED, 0, manual},
    [BELAY_FACT_SYNC_EVENTS] = {"events that synchronize",
                                {65535, 1023, 65535, 65535, 65535, 65535},
                                BELAY_ON_910A_310P | BELAY_ON_A2,
                                BELAY_ON_A3,
                                manual},
    [BELAY_FACT_INF_NAN] = {"overflow to infinity", {0, 0, 1, 1, 0, 1}, DOCUMENTED, 0, torch_npu},
    [BELAY_FACT_BFLOAT16] = {"bfloat16",
                             {0, 0, 1, 1, 1, 1},
                             DOCUMENTED,
                             BELAY_ON_310B,
                             "torch-npu's source, and reports hiyouga/LlamaFactory#4165, #7522"},
    [BELAY_FACT_FLOAT32_CUBE] = {"float32 products", {0, 0, 1, 1, 0, 1}, DOCUMENTED, 0, manual},
    [BELAY_FACT_CAPTURE] = {"graph capture", {0, 1, 1, 1, 1, 1}, DOCUMENTED, 0, manual},
    [BELAY_FACT_STREAM_ABORT] =
        {"aborting a stream", {0, 0, 1, 1, 0, 1}, BELAY_ON_A2_A3, BELAY_ON_910A_310P, manual},
    [BELAY_FACT_JIT_COMPILE] =
        {"compiling at run time", {1, 1, 0, 0, 0, 0}, 0, DOCUMENTED, torch_npu},
    [BELAY_FACT_INTERNAL_FORMATS] =
        {"tiled formats by default", {1, 1, 0, 0, 1, 0}, 0, DOCUMENTED, torch_npu},
};
