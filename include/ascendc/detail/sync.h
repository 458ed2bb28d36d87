// Flags and barriers between pipes, and between cores.
#ifndef ASCENDC_DETAIL_SYNC_H_
#define ASCENDC_DETAIL_SYNC_H_

#include "tensors.h"

#define BELAY_EVENT(from, to) from##_##to = 8 * BELAY_PIPE_##from + BELAY_PIPE_##to
#define BELAY_EVENTS_FROM(from)                                                              \
  BELAY_EVENT(from, S), BELAY_EVENT(from, V), BELAY_EVENT(from, M), BELAY_EVENT(from, MTE1), \
      BELAY_EVENT(from, MTE2), BELAY_EVENT(from, MTE3), BELAY_EVENT(from, FIX)

namespace AscendC {

enum class HardEvent : uint8_t {
  BELAY_EVENTS_FROM(S),
  BELAY_EVENTS_FROM(V),
  BELAY_EVENTS_FROM(M),
  BELAY_EVENTS_FROM(MTE1),
  BELAY_EVENTS_FROM(MTE2),
  BELAY_EVENTS_FROM(MTE3),
  BELAY_EVENTS_FROM(FIX),
};
using TEventID = int8_t;

enum class CacheLine { SINGLE_CACHE_LINE, ENTIRE_DATA_CACHE };
enum class DcciDst { CACHELINE_ALL, CACHELINE_UB, CACHELINE_OUT, CACHELINE_ATOMIC };

}  // namespace AscendC

namespace belay::ascendc {

constexpr belay_core_pipe PipeOf(int pipe) { return static_cast<belay_core_pipe>(pipe); }
constexpr belay_core_pipe From(AscendC::HardEvent event) { return PipeOf(int(event) / 8); }
constexpr belay_core_pipe To(AscendC::HardEvent event) { return PipeOf(int(event) % 8); }

}  // namespace belay::ascendc

inline void pipe_barrier(pipe_t pipe) { belay_core_barrier(belay::ascendc::PipeOf(pipe)); }

inline void set_flag(pipe_t from, pipe_t to, int32_t id, BELAY_HERE) {
  belay_core_set_flag(BELAY_LINE("set_flag"), belay::ascendc::PipeOf(from),
                      belay::ascendc::PipeOf(to), id);
}

inline void wait_flag(pipe_t from, pipe_t to, int32_t id, BELAY_HERE) {
  belay_core_wait_flag(BELAY_LINE("wait_flag"), belay::ascendc::PipeOf(from),
                       belay::ascendc::PipeOf(to), id);
}

namespace AscendC {

template <HardEvent event>
void SetFlag(int32_t id, BELAY_HERE) {
  belay_core_set_flag(BELAY_LINE("SetFlag"), belay::ascendc::From(event), belay::ascendc::To(event),
                      id);
}

template <HardEvent event>
void WaitFlag(int32_t id, BELAY_HERE) {
  belay_core_wait_flag(BELAY_LINE("WaitFlag"), belay::ascendc::From(event),
                       belay::ascendc::To(event), id);
}

template <pipe_t pipe>
void PipeBarrier() {
  pipe_barrier(pipe);
}

template <class T, CacheLine lines, DcciDst destination = DcciDst::CACHELINE_OUT>
void DataCacheCleanAndInvalid(const GlobalTensor<T> &) {
  belay_core_flush_cache();
}

template <bool isAIVOnly = true>
void SyncAll(BELAY_HERE) {
  belay_core_sync_all(BELAY_LINE("SyncAll"), isAIVOnly, 0);
}

template <bool isAIVOnly = true>
void SyncAll(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t usedCores = 0,
             BELAY_HERE) {
  belay_core_sync_all(BELAY_LINE("SyncAll"), isAIVOnly, usedCores);
}

template <bool isAIVOnly = true>
void IBSet(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t blockIdx,
           int32_t eventID, BELAY_HERE) {
  belay_core_block_signal(BELAY_LINE("IBSet"), false, blockIdx, eventID);
}

template <bool isAIVOnly = true>
void IBWait(const GlobalTensor<int32_t> &, const LocalTensor<int32_t> &, int32_t blockIdx,
            int32_t eventID, BELAY_HERE) {
  belay_core_block_signal(BELAY_LINE("IBWait"), true, blockIdx, eventID);
}

template <uint8_t mode, pipe_t pipe>
void CrossCoreSetFlag(uint16_t id, BELAY_HERE) {
  static_assert(mode <= 2, "the chip has the cross-core modes 0, 1 and 2");
  static_assert(belay::ascendc::kIsA2<char[mode + 1]>, "this chip has no CrossCoreSetFlag");
  belay_core_cross_set(BELAY_LINE("CrossCoreSetFlag"), mode, belay::ascendc::PipeOf(pipe), id);
}

template <uint8_t mode = 0, pipe_t pipe = PIPE_S>
void CrossCoreWaitFlag(uint16_t id, BELAY_HERE) {
  belay_core_cross_wait(BELAY_LINE("CrossCoreWaitFlag"), id);
}

}  // namespace AscendC

#endif  // ASCENDC_DETAIL_SYNC_H_
