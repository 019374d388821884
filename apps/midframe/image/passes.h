// Tells which view and view layer each layer of a file belongs to, and what kind of pass it is.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "image/layers.h"
#include "image/pass_names.h"

namespace midframe::tool {

// Passes of one place show the same scene through the same camera. Either name may be empty.
struct Place {
  std::string view_layer = {};
  std::string view = {};

  bool operator==(const Place&) const = default;
};

// "ViewLayer.Denoising Albedo.left" is the pass "denoisingalbedo" in the place ("ViewLayer", "left").
struct Pass : PassMeaning {
  Layer layer = {};
  Place place = {};
  std::string name = {};
};

class Passes {
 public:
  explicit Passes(const Image& image);

  [[nodiscard]] const std::vector<Pass>& all() const { return passes_; }
  // Also for a single channel, or any other set of channels, that list_layers does not give.
  [[nodiscard]] Pass describe(const Layer& layer) const;
  // Whether a channel holds anything but colour or alpha.
  [[nodiscard]] bool is_data(size_t part, size_t channel) const;
  [[nodiscard]] PassKind kind_of_channel(size_t part, size_t channel) const;

 private:
  [[nodiscard]] std::optional<std::string> take_view(std::string& name, std::vector<std::string> views) const;
  [[nodiscard]] std::string take_view_of(const Layer& layer, std::string& name) const;
  [[nodiscard]] bool is_stored_as_data(const Layer& layer) const;
  [[nodiscard]] bool is_plain_color_of_only_part(const Layer& layer) const;
  [[nodiscard]] bool heads_guides(const Pass& pass, const std::string& name) const;
  void describe_all();
  void find_flattened_view_layers();
  void find_view_layers_without_beauty();

  const Image& image_;
  std::vector<std::string> views_;
  bool takes_views_from_words_ = true;  // as in "rgba_left", beside "rgba.left"
  std::vector<std::string> flattened_view_layers_;
  std::set<std::string> view_layers_without_beauty_;
  std::vector<Pass> passes_;
};

}  // namespace midframe::tool
