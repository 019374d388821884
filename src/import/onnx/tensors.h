// ONNX's TensorProto and ValueInfoProto.
#pragma once

#include "import/model.h"
#include "import/onnx/external_data.h"
#include "import/onnx/wire.h"
#include "import/stored_type.h"

namespace mf::onnx {

struct FileTensor {
  StoredType stored{};
  std::shared_ptr<const Tensor> tensor;  // An empty one where the type cannot be read.
};

std::string tensor_name(Bytes message);
FileTensor read_tensor(Bytes message, ExternalData& external);

struct Declaration {
  ModelInput port;
  std::string lack;  // What the value is, if Midframe can neither take nor give such a one.
};

Declaration read_declaration(Bytes message);

}  // namespace mf::onnx
