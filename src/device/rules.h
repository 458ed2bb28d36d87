// The checker's rules. A layer that finds a new kind of mistake adds a row here, a report to a page
// of docs/, and a test with a corrected twin.
#ifndef BELAY_DEVICE_RULES_H_
#define BELAY_DEVICE_RULES_H_

// X(constant, the name in reports, switches and suppressions, a sentence for SARIF)
#define BELAY_RULES(X)                                                                        \
  X(OUT_OF_BOUNDS, "out-of-bounds", "A view or a copy reaches past its allocation.")          \
  X(USE_AFTER_FREE, "use-after-free",                                                         \
    "Something is used after its end, or memory is freed while queued work uses it.")         \
  X(OVERLAP, "overlap",                                                                       \
    "An output overlaps itself, or another operand other than element for element.")          \
  X(WORKSPACE, "workspace",                                                                   \
    "A workspace is null, too small, on top of an operand, or in use on another stream.")     \
  X(STREAM_RACE, "stream-race",                                                               \
    "Two streams touch the same bytes, one writing, and nothing orders them.")                \
  X(HOST_RACE, "host-race", "A pinned buffer changes before its queued upload has run.")      \
  X(MISSING_SYNC, "missing-sync", "The host touches memory that queued work has yet to use.") \
  X(UNINITIALIZED, "uninitialized", "Device memory is used before anything has written it.")  \
  X(WRONG_MEMORY, "wrong-memory", "Host memory is given as device memory, or the reverse.")   \
  X(EXECUTOR_REUSE, "executor-reuse", "An executor is used after its end.")                   \
  X(BETWEEN_PHASES, "between-phases",                                                         \
    "A tensor's raw address is read or set between the two phases.")                          \
  X(DOUBLE_DESTROY, "double-destroy", "A handle is destroyed twice.")                         \
  X(WRONG_CONTEXT, "wrong-context",                                                           \
    "A thread has no device, or uses something of another device.")                           \
  X(CAPTURE, "capture", "A wait or a blocking copy happens during graph capture.")            \
  X(LEAK, "leak", "A handle or memory is left at exit.")                                      \
  X(NAN, "nan", "An operator makes NaN or infinity from finite inputs.")                      \
  X(CHIP, "chip", "A chip is thought to refuse the call.")                                    \
  BELAY_KERNEL_RULES(X)                                                                       \
  BELAY_COLLECTIVE_RULES(X)

// Of Ascend C kernels.
#define BELAY_KERNEL_RULES(X)                                                                     \
  X(PIPE_RACE, "pipe-race", "Two pipes of a core touch the same bytes, and nothing orders them.") \
  X(CORE_RACE, "core-race", "Two cores touch the same global bytes, and nothing orders them.")    \
  X(KERNEL_EVENT, "kernel-event", "A flag is set twice, or is left set.")                         \
  X(KERNEL_BUFFER, "kernel-buffer",                                                               \
    "A buffer is overrun, does not fit, or is misused in a queue.")                               \
  X(KERNEL_COPY, "kernel-copy", "A copy moves fewer bytes than it names.")                        \
  X(KERNEL_STATE, "kernel-state", "A kernel leaves a mode on, or does not run as it is written.") \
  X(KERNEL_FAULT, "kernel-fault", "A kernel faults or deadlocks.")

// Of HCCL.
#define BELAY_COLLECTIVE_RULES(X)                                                               \
  X(COLLECTIVE_MISMATCH, "collective-mismatch",                                                 \
    "Ranks disagree on a call's kind, count, type, operator or root.")                          \
  X(COLLECTIVE_DEADLOCK, "collective-deadlock", "Ranks wait for each other in a cycle.")        \
  X(COLLECTIVE_STALL, "collective-stall", "A rank that a call needs has gone, or never comes.") \
  X(COLLECTIVE_TYPE, "collective-type", "A reduction has a type that the chip lacks.")          \
  X(DUPLICATE_DEVICE, "duplicate-device", "Two ranks of a communicator are on one device.")

#define BELAY_RULE_CONSTANT(constant, name, summary) BELAY_RULE_##constant,

typedef enum belay_rule {
  BELAY_RULES(BELAY_RULE_CONSTANT) BELAY_RULE_COUNT,

  // These are switched like rules, but report nothing.
  BELAY_SWITCH_DELAY = BELAY_RULE_COUNT,
  BELAY_SWITCH_POISON,
  BELAY_SWITCH_GUARD,
  BELAY_SWITCH_LEAST_WORKSPACE,
  BELAY_SWITCH_CLIENTS,
  BELAY_SWITCH_COUNT
} belay_rule;

#endif  // BELAY_DEVICE_RULES_H_
