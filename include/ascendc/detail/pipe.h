// TPipe and TBufPool, and the queues and buffers that they lay out.
#ifndef ASCENDC_DETAIL_PIPE_H_
#define ASCENDC_DETAIL_PIPE_H_

#include "sync.h"

namespace belay::ascendc {

class BufferSource;

// Where a TQue's data comes from, and where it goes.
constexpr AscendC::TPosition SourceOf(AscendC::TPosition position) {
  using P = AscendC::TPosition;
  if (position == P::A2 || position == P::B2 || position == P::C2) return P::A1;
  return position == P::VECIN || MemoryOf(position) == BELAY_CORE_L1 ? P::GM : position;
}

constexpr AscendC::TPosition DestinationOf(AscendC::TPosition position) {
  using P = AscendC::TPosition;
  return position == P::VECOUT || position == P::CO1 ? P::GM : position;
}

struct Route {
  belay_core_memory memory;
  belay_core_pipe producer, consumer;
};

constexpr Route RouteOf(AscendC::TPosition source, AscendC::TPosition destination) {
  using P = AscendC::TPosition;
  const belay_core_memory from = MemoryOf(source);
  const belay_core_memory to = MemoryOf(destination);
  if (from == BELAY_CORE_GM)
    return {to, BELAY_PIPE_MTE2, to == BELAY_CORE_UB ? BELAY_PIPE_V : BELAY_PIPE_MTE1};
  if (from == BELAY_CORE_L1) return {to, BELAY_PIPE_MTE1, BELAY_PIPE_M};
  if (from == BELAY_CORE_L0C) return {from, BELAY_PIPE_M, BELAY_PIPE_FIX};
  if (to != BELAY_CORE_UB) return {from, BELAY_PIPE_V, BELAY_PIPE_MTE3};
  if (source == P::VECIN && destination == P::VECOUT)
    return {from, BELAY_PIPE_MTE2, BELAY_PIPE_MTE3};
  return {from, BELAY_PIPE_ALL, BELAY_PIPE_ALL};
}

}  // namespace belay::ascendc

namespace AscendC {

template <TPosition source, TPosition destination, int32_t depth, auto mask = 0>
class TQueBind {
 public:
  template <class T>
  LocalTensor<T> AllocTensor(BELAY_HERE) {
    return LocalTensor<T>(belay_core_alloc(BELAY_LINE("AllocTensor"), queue_));
  }
  template <class T>
  void FreeTensor(const LocalTensor<T> &tensor, BELAY_HERE) {
    belay_core_free(BELAY_LINE("FreeTensor"), queue_, tensor.c);
  }
  template <class T>
  bool EnQue(const LocalTensor<T> &tensor, BELAY_HERE) {
    return belay_core_enqueue(BELAY_LINE("EnQue"), queue_, tensor.c);
  }
  template <class T>
  LocalTensor<T> DeQue(BELAY_HERE) {
    return LocalTensor<T>(belay_core_dequeue(BELAY_LINE("DeQue"), queue_));
  }

  int32_t GetTensorCountInQue() const { return static_cast<int32_t>(Count(true)); }
  bool HasTensorInQue() const { return Count(true) > 0; }
  bool VacantInQue() const { return GetTensorCountInQue() < depth; }
  bool HasIdleBuffer() const { return Count(false) > 0; }

 private:
  friend class belay::ascendc::BufferSource;
  uint32_t Count(bool ofEnqueued) const {
    uint32_t enqueued = 0;
    uint32_t idle = 0;
    belay_core_queue_state(queue_, &enqueued, &idle);
    return ofEnqueued ? enqueued : idle;
  }
  uint32_t queue_ = 0;
};

template <TPosition position, int32_t depth, auto mask = 0>
class TQue : public TQueBind<belay::ascendc::SourceOf(position),
                             belay::ascendc::DestinationOf(position), depth, mask> {};

template <TPosition position = TPosition::VECCALC>
class TBuf {
 public:
  template <class T>
  LocalTensor<T> Get() const {
    return LocalTensor<T>(belay_core_buffer(buffer_));
  }
  template <class T>
  LocalTensor<T> Get(uint32_t count) const {
    return GetWithOffset<T>(count, 0);
  }
  template <class T>
  LocalTensor<T> GetWithOffset(uint32_t count, uint32_t offsetBytes) const {
    LocalTensor<T> tensor(Get<uint8_t>().At(offsetBytes));
    tensor.SetSize(count);
    return tensor;
  }

  // A TBuf is no queue, but kernels call these on one.
  template <class T>
  LocalTensor<T> AllocTensor() const {
    return Get<T>();
  }
  template <class T>
  void FreeTensor(const LocalTensor<T> &) const {}

 private:
  friend class belay::ascendc::BufferSource;
  uint32_t buffer_ = 0;
};

template <TPosition position, uint32_t bufIDSize = 4>
class TBufPool;

}  // namespace AscendC

namespace belay::ascendc {

// What a TPipe and a TBufPool share.
class BufferSource {
  using TPosition = AscendC::TPosition;

 public:
  template <TPosition source, TPosition destination, int32_t depth, auto mask>
  bool InitBuffer(AscendC::TQueBind<source, destination, depth, mask> &queue, uint8_t count,
                  uint32_t bytes, BELAY_HERE) {
    constexpr Route route = RouteOf(source, destination);
    static_assert(route.memory != BELAY_CORE_GM, "this chip has no buffers at GM or CO2");
    queue.queue_ = belay_core_init_queue(BELAY_LINE("InitBuffer"), pool_, route.memory, count,
                                         bytes, depth, route.producer, route.consumer);
    return true;
  }
  template <TPosition position>
  bool InitBuffer(AscendC::TBuf<position> &buffer, uint32_t bytes, BELAY_HERE) {
    static_assert(MemoryOf(position) != BELAY_CORE_GM, "this chip has no buffers at GM or CO2");
    buffer.buffer_ =
        belay_core_init_buffer(BELAY_LINE("InitBuffer"), pool_, MemoryOf(position), bytes);
    return true;
  }

  // With `shared`, the new pool lies on that one.
  template <TPosition position, uint32_t most>
  bool InitBufPool(AscendC::TBufPool<position, most> &pool, uint32_t bytes,
                   const BufferSource &shared = BufferSource(0), BELAY_HERE) {
    static_assert(MemoryOf(position) == BELAY_CORE_UB || MemoryOf(position) == BELAY_CORE_L1,
                  "a TBufPool lies in UB or in L1");
    pool.pool_ = belay_core_init_pool(BELAY_LINE("InitBufPool"), pool_, MemoryOf(position), bytes,
                                      pool.pool_, most, shared.pool_);
    return true;
  }

 protected:
  explicit BufferSource(uint32_t pool) : pool_(pool) {}
  uint32_t pool_;
};

}  // namespace belay::ascendc

namespace AscendC {

template <TPosition position, uint32_t bufIDSize>
class TBufPool : public belay::ascendc::BufferSource {
  static_assert(bufIDSize <= 16, "a TBufPool has at most 16 buffers");

 public:
  TBufPool() : BufferSource(UINT32_MAX) {}  // which is no pool's number, nor the TPipe's
  void Reset() { belay_core_reset_pool(pool_); }
};

class TPipe : public belay::ascendc::BufferSource {
 public:
  TPipe() : BufferSource(0) { Init(); }
  ~TPipe() { Destroy(); }
  TPipe(const TPipe &) = delete;
  TPipe &operator=(const TPipe &) = delete;

  void Init() {
    if (belay_core_identity *self = belay_core_find()) {
      belay_core_reset_pipe();
      self->pipe = this;
    }
  }
  void Reset() { belay_core_reset_pipe(); }
  void Destroy() {
    belay_core_identity *self = belay_core_find();
    if (!self || self->pipe != this) return;
    belay_core_barrier(BELAY_PIPE_ALL);
    self->pipe = nullptr;
  }

  template <HardEvent event>
  TEventID AllocEventID(BELAY_HERE) {
    return Find(BELAY_LINE("AllocEventID"), event, true);
  }
  template <HardEvent event>
  TEventID FetchEventID(BELAY_HERE) {
    return FetchEventID(event, at);
  }
  TEventID FetchEventID(HardEvent event, BELAY_HERE) {
    return Find(BELAY_LINE("FetchEventID"), event, false);
  }
  template <HardEvent event>
  void ReleaseEventID(TEventID id) {
    belay_core_release_event(belay::ascendc::From(event), belay::ascendc::To(event), id);
  }

 private:
  static TEventID Find(const belay_core_line *line, HardEvent event, bool reserves) {
    return static_cast<TEventID>(belay_core_find_event(line, belay::ascendc::From(event),
                                                       belay::ascendc::To(event), reserves));
  }
};

enum class Hardware { GM, UB, L1, L0A, L0B, L0C, BIAS };

// Lays tensors end to end with no TPipe.
template <Hardware memory = Hardware::UB>
class LocalMemAllocator {
 public:
  template <class T>
  LocalTensor<T> Alloc(uint32_t count) {
    const auto bytes = static_cast<uint32_t>(belay::ascendc::BytesOf<T>(count));
    const uint32_t offset = used_;
    used_ += (bytes + BELAY_CORE_BLOCK_BYTES - 1) & -BELAY_CORE_BLOCK_BYTES;
    return LocalTensor<T>(belay_core_place(static_cast<belay_core_memory>(memory), offset, bytes));
  }
  template <class T, uint32_t count>
  LocalTensor<T> Alloc() {
    return Alloc<T>(count);
  }
  uint32_t GetCurAddr() const { return used_; }

 private:
  uint32_t used_ = 0;
};

}  // namespace AscendC

inline AscendC::TPipe *GetTPipePtr() {
  return static_cast<AscendC::TPipe *>(belay_core_self()->pipe);
}

namespace AscendC {
using ::GetTPipePtr;
}

#endif  // ASCENDC_DETAIL_PIPE_H_
