// The Ascend C classes that read a tensor list inside a kernel. C++17, with no library to link.
// belay/list_desc.h has the layout, the checks and the rules of ownership.
#ifndef BELAY_KERNEL_OPERATOR_LIST_TENSOR_INTF_H_
#define BELAY_KERNEL_OPERATOR_LIST_TENSOR_INTF_H_

#include "belay/list_desc.h"

// The qualifier of global memory. The CPU device has one address space.
#ifndef __gm__
#define __gm__
#endif

namespace AscendC {

// One member of a list, with elements of type T.
template <class T>
class TensorDesc {
 public:
  // Where GetDesc is to copy the dimensions.
  void SetShapeAddr(uint64_t *shapePtr) { desc_.shape = shapePtr; }

  uint64_t GetDim() const { return desc_.rank; }
  uint64_t GetIndex() const { return desc_.index; }
  uint64_t GetShape(uint32_t offset) const { return belay_tensor_desc_dim(&desc_, offset); }
  __gm__ T *GetDataPtr() const { return static_cast<T *>(desc_.data); }

 private:
  friend class ListTensorDesc;
  belay_tensor_desc desc_{};
};

class ListTensorDesc {
 public:
  ListTensorDesc() = default;
  ListTensorDesc(__gm__ void *data, uint32_t length = BELAY_LIST_UNCHECKED,
                 uint32_t shapeSize = BELAY_LIST_UNCHECKED) {
    Init(data, length, shapeSize);
  }

  // `length` counts bytes, and `shapeSize` tensors. A block that fails a check has size 0.
  void Init(__gm__ void *data, uint32_t length = BELAY_LIST_UNCHECKED,
            uint32_t shapeSize = BELAY_LIST_UNCHECKED) {
    belay_list_desc_init(&list_, data, length, shapeSize);
  }

  // In these two, an index out of range gives a null pointer.
  template <class T>
  void GetDesc(TensorDesc<T> &desc, uint32_t index) {
    belay_list_desc_get(&list_, index, &desc.desc_);
  }
  template <class T>
  __gm__ T *GetDataPtr(uint32_t index) const {
    return static_cast<T *>(belay_list_desc_data(&list_, index));
  }

  uint32_t GetSize() const { return belay_list_desc_size(&list_); }

 private:
  belay_list_desc list_{};
};

}  // namespace AscendC

#endif  // BELAY_KERNEL_OPERATOR_LIST_TENSOR_INTF_H_
