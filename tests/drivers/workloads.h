// The jobs whose kernels are compiled.
#pragma once

#include <midframe/midframe.h>

#include <functional>
#include <string>
#include <vector>

namespace mf::drivers {

struct Workload {
  std::string name;
  bool suits_matrices = false;  // Its products are of halves or bytes.
  std::string model_path;       // Empty for a denoiser.
  std::function<void(mf_device*)> create;
};

// `data` is the folder of the shared models.
std::vector<Workload> list_workloads(const std::string& data);

}  // namespace mf::drivers
