// The string that every ToString gives.
#ifndef OPDEV_ASCEND_STRING_H_
#define OPDEV_ASCEND_STRING_H_

#include <string>
#include <utility>

namespace ge {

class AscendString : public std::string {
 public:
  using std::string::string;
  AscendString(std::string text) : std::string(std::move(text)) {}
  const char *GetString() const { return c_str(); }
  size_t GetLength() const { return size(); }
};

}  // namespace ge

#endif  // OPDEV_ASCEND_STRING_H_
