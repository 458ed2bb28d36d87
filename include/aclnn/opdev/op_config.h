// What an executor is told about its surroundings. belay/executor.h describes the members.
#ifndef OPDEV_OP_CONFIG_H_
#define OPDEV_OP_CONFIG_H_

#include "../../belay/executor.h"

namespace op {

struct OpConfigInfo : belay_op_config {
  OpConfigInfo() : belay_op_config() {}
  OpConfigInfo(const belay_op_config &config) : belay_op_config(config) {}
};

namespace internal {

struct OpLogInfo : belay_log_info {
  OpLogInfo() : belay_log_info() {}
  OpLogInfo(const belay_log_info &info) : belay_log_info(info) {}
};

}  // namespace internal
}  // namespace op

#endif  // OPDEV_OP_CONFIG_H_
