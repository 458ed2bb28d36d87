// Linked with a project's host code, this prints what that has registered, for definitions.py.
// A record is its fields, each ended by a zero byte, and then a byte of 1.
#include <cstdio>

#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"

namespace {

void Print(std::vector<std::string> fields, const std::vector<std::string> &more = {}) {
  fields.insert(fields.end(), more.begin(), more.end());
  for (const std::string &field : fields) printf("%s%c", field.c_str(), 0);
  putchar(1);
}

void PrintPorts(const char *kind, const std::deque<ops::OpParamDef> &ports) {
  for (const ops::OpParamDef &port : ports) {
    std::vector<std::string> types;
    for (size_t i = 0; i < port.types.size(); ++i) {
      const ge::Format format = i < port.formats.size() ? port.formats[i] : ge::FORMAT_ND;
      types.push_back(std::to_string(port.types[i]) + "," + std::to_string(format));
    }
    const char *option = port.option == ops::OPTIONAL  ? "optional"
                         : port.option == ops::DYNAMIC ? "list"
                                                       : "required";
    Print({kind, port.name, option, port.initial.empty() ? "" : std::to_string(port.initial[0])},
          types);
  }
}

}  // namespace

// The argument is the chip, as AddConfig names it.
int main(int, char **argv) {
  putchar(1);  // ends whatever the project has printed
  for (const ops::OpDef &op : belay::project::Definitions()) {
    std::vector<std::string> chips;
    for (const auto &entry : op.core.configs) chips.push_back(entry.first);
    Print({"operator", op.name}, chips);
    PrintPorts("input", op.inputs);
    PrintPorts("output", op.outputs);
    for (const ops::OpAttrDef &attribute : op.attributes)
      Print({"attribute", attribute.name, attribute.kind}, attribute.fallback);
    if (const auto config = op.core.configs.find(argv[1]); config != op.core.configs.end()) {
      PrintPorts("input", config->second.inputs);
      PrintPorts("output", config->second.outputs);
      for (const auto &[key, value] : config->second.settings) Print({"setting", key, value});
    }
  }
  for (const auto &[owner, structs] : belay::project::TilingStructs())
    for (const belay::project::Struct &each : structs) {
      std::vector<std::string> members;
      for (const belay::project::Field &field : each.fields)
        members.push_back(field.type + " " + field.name +
                          (field.count ? "[" + std::to_string(field.count) + "]" : ""));
      Print({"struct", owner, each.name}, members);
    }
}
