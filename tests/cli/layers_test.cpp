#include <sstream>

#include "fixtures.h"
#include "image/roles.h"

namespace midframe::tool {
namespace {

using testing::ElementsAre;

// "a.[RGB]|depth" stands for a.R, a.G, a.B and depth.
Part part_of(const std::string& name, const std::string& channels) {
  Part part{.name = name};
  std::istringstream entries(channels);
  for (std::string entry; std::getline(entries, entry, '|');) {
    const size_t bracket = entry.find('[');
    if (bracket == std::string::npos) {
      part.channels.push_back({entry});
      continue;
    }
    for (const char last : entry.substr(bracket + 1, entry.size() - bracket - 2)) {
      part.channels.push_back({entry.substr(0, bracket) + last});
    }
  }
  return part;
}

Image image_of(const std::string& channels) { return {.parts = {part_of("", channels)}}; }

std::vector<std::string> channel_names(const Image& image, const Layer& layer) {
  std::vector<std::string> names;
  names.reserve(4);
  for (const size_t index : layer.components) names.push_back(image.parts[layer.part].channels[index].name);
  if (layer.alpha) names.push_back(image.parts[layer.part].channels[*layer.alpha].name);
  return names;
}

// "beauty, albedo, normal", with a dash for a guide that is not found.
std::string choices(const Image& image, const Layer& beauty) {
  std::string result = display_name(image, beauty);
  for (const Role role : {Role::kAlbedo, Role::kNormal}) {
    const std::optional<Layer> guide = find_guide(image, role, beauty);
    result += ", " + (guide ? display_name(image, *guide) : "-");
  }
  return result;
}

std::string choices(const Image& image) { return choices(image, find_layer(image, Role::kBeauty)); }

TEST(Roles, EachRenderersNamesAreKnown) {
  const std::pair<const char*, const char*> cases[] = {
      {"V.Combined.[ABGR]|V.Denoising Albedo.[BGR]|V.Denoising Normal.[XYZ]|V.DiffCol.[BGR]|V.Normal.[XYZ]",
       "V.Combined, V.Denoising Albedo, V.Denoising Normal"},
      {"V.Combined.[RGBA]|V.Noisy Image.[RGBA]|V.Denoising Albedo.[RGB]",
       "V.Noisy Image, V.Denoising Albedo, -"},
      {"[RGBAZ]|N.[XYZ]|albedo.[RGB]|denoise_albedo.[RGB]|diffuse.[RGB]", "RGB, denoise_albedo, N"},
      {"[RGBA]|N_noice.[XYZ]|denoise_albedo_noice.[RGB]", "RGB, denoise_albedo_noice, N_noice"},
      {"[RGBA]|N.[XYZ]|diffuse_albedo.[RGB]", "RGB, diffuse_albedo, N"},
      {"C.[RGBA]|N.[xyz]|albedo.[rgb]", "C, albedo, N"},
      {"RGB_Color.[RGB]|VRayDiffuseFilter.[RGB]|VRayBumpNormals.[XYZ]",
       "RGB_Color, VRayDiffuseFilter, VRayBumpNormals"},
      {"[RGBA]|diffuse.[RGB]|bump_normals.[XYZ]", "RGB, diffuse, bump_normals"},
      {"[RGBA]|DiffuseFilter.[RGB]|BumpNormals.[RGB]|N.[RGB]", "RGB, DiffuseFilter, BumpNormals"},
      {"Ci.[rgb]|a|albedo.[rgb]|Nn.[xyz]", "Ci, albedo, Nn"},
      {"[RGB]|albedo.[RGB]|sh_normal.[XYZ]", "RGB, albedo, sh_normal"},
      {"[RGB]|Albedo.[RGB]|N.[XYZ]|Ns.[XYZ]", "RGB, Albedo, Ns"},
      {"[RGB]|Albedo.[RGB]|N[xyz]|Ns[xyz]", "RGB, Albedo, Ns"},
      {"[rgb]|ALBEDO.Red|ALBEDO.Green|albedo.Blue|NORMAL.[xYz]", "RGB, ALBEDO, NORMAL"},
      {"[RGB]|GI.[RGB]|diffuse.[RGB]|normals.[XYZ]", "RGB, diffuse, normals"},
      {"[RGB]|VRayDiffuseFilter.[RGB]|VRayNormals.[XYZ]", "RGB, VRayDiffuseFilter, VRayNormals"},
      {"[RGB]|CShading_Albedo.[RGB]|CShading_SourceColor.[RGB]|CGeometry_NormalsShading.[RGB]",
       "RGB, CShading_SourceColor, CGeometry_NormalsShading"},
      {"FinalImage.[RGBA]|FinalImageBaseColor.[RGBA]|FinalImageMovieRenderQueue_WorldNormal.[RGBA]",
       "FinalImage, FinalImageBaseColor, FinalImageMovieRenderQueue_WorldNormal"},
      {"[RGB]|Diffuse.[RGB]|Diffuse filter.[RGB]|Geometric normal.[RGB]|Shading normal.[RGB]",
       "RGB, Diffuse filter, Shading normal"},
      {"Beauty.[RGB]|Denoise albedo.[RGB]|Denoise normal.[RGB]", "Beauty, Denoise albedo, Denoise normal"},
      {"V.OctBeauty.[RGB]|V.OctDiff.[RGB]|V.OctDiffFilter.[RGB]|V.OctShadingNormal.[RGB]",
       "V.OctBeauty, V.OctDiffFilter, V.OctShadingNormal"},
      {"C.[RGBA]|export_basecolor.[RGB]|hitN.[xyz]|hitP.[xyz]", "C, export_basecolor, hitN"},
      {"[RGBA]|basecolor.[RGB]|N.[xyz]|Pz", "RGB, basecolor, N"},
      {"V_Combined.[RGB]|V_Denoising_Albedo.[RGB]|V_Denoising_Normal.[XYZ]",
       "V_Combined, V_Denoising_Albedo, V_Denoising_Normal"},
      {"[RGB]|V.Denoising Albedo.[RGB]", "RGB, V.Denoising Albedo, -"},
      {"[YZ]", "Y, -, -"},
      {"my render.[RGB]|albedo.[RGB]", "my render, albedo, -"}};
  for (const auto& [channels, expected] : cases) EXPECT_EQ(choices(image_of(channels)), expected) << channels;
}

TEST(Roles, AFreelyNamedGuideSaysNothingElse) {
  EXPECT_EQ(choices(image_of("[RGB]|oidn_albedo.[RGB]|normalWorld.[RGB]")), "RGB, oidn_albedo, normalWorld");
  EXPECT_EQ(choices(image_of("[RGB]|AlbedoPass.[RGB]|N_cam.[XYZ]")), "RGB, AlbedoPass, N_cam");
  EXPECT_EQ(choices(image_of("[RGB]|aux_albedo.[RGB]|basecolor.[RGB]")), "RGB, basecolor, -");
  for (const std::string name : {"specular_albedo", "albedo_mse", "CShading_Albedo", "normal_var",
                                 "TangentNormal", "ObjectBumpNormal", "normal_map", "abnormal", "sun"})
    EXPECT_EQ(choices(image_of("[RGB]|" + name + ".[RGB]")), "RGB, -, -") << name;
}

TEST(Roles, ALitDiffusePassIsNoAlbedo) {
  EXPECT_EQ(choices(image_of("[RGB]|diffuse.[RGB]|N.[XYZ]")), "RGB, -, N");
}

TEST(Roles, EveryPartIsSearched) {
  const Image image{.parts = {part_of("depth", "Z"), part_of("albedo", "[RGB]"),
                              part_of("subimage02", "[RGBA]"), part_of("other", "N.[xyz]")}};
  EXPECT_EQ(choices(image), "subimage02, albedo, N");
}

TEST(Roles, GuidesNeverComeFromAnotherViewLayer) {
  const Image image = image_of(
      "Composite.Combined.[RGB]|V.001.Combined.[RGB]|V.001.Denoising Albedo.[RGB]|"
      "W.Combined.[RGB]|W.Denoising Albedo.[RGB]|W.Denoising Normal.[XYZ]");
  EXPECT_EQ(find_layers(image, Role::kBeauty).size(), 3);
  EXPECT_EQ(choices(image), "V.001.Combined, V.001.Denoising Albedo, -");
  EXPECT_EQ(choices(image, named_layer(image, "w.combined")),
            "W.Combined, W.Denoising Albedo, W.Denoising Normal");
  EXPECT_EQ(choices(image, named_layer(image, "Composite.Combined")), "Composite.Combined, -, -");
}

TEST(Roles, GuidesNeverComeFromAnotherView) {
  const Image blender =
      image_of("V.Combined.left.[RGB]|V.Combined.right.[RGB]|V.albedo.left.[RGB]|V.albedo.right.[RGB]");
  EXPECT_EQ(choices(blender, named_layer(blender, "Combined.right")), "V.Combined.right, V.albedo.right, -");

  const Image parts{.parts = {part_of("rgba.left", "[RGB]"), part_of("rgba.right", "[RGB]"),
                              part_of("albedo.left", "albedo.[RGB]"),
                              part_of("albedo.right", "albedo.[RGB]")}};
  EXPECT_EQ(find_guide(parts, Role::kAlbedo, named_layer(parts, "rgba.right"))->part, 3);
}

// The choices for every beauty.
std::vector<std::string> all_choices(const Image& image) {
  std::vector<std::string> result;
  for (const Layer& beauty : find_layers(image, Role::kBeauty)) result.push_back(choices(image, beauty));
  return result;
}

TEST(Roles, ViewsAreKnownFromALeftOrRightAnywhereInTheName) {
  for (const std::string form : {"%.@", "@.%", "%_@", "@_%", "%-@", "V.%.@"}) {
    const auto name = [&](const char* pass, const char* view) {
      std::string result = form;
      result.replace(result.find('%'), 1, pass);
      return result.replace(result.find('@'), 1, view);
    };
    std::vector<std::string> expected;
    Image one_part = image_of("");
    Image parts;
    for (const char* view : {"Left", "right"}) {
      for (const char* pass : {"rgba", "albedo"}) {
        parts.parts.push_back(part_of(name(pass, view), "[RGB]"));
        for (const Channel& channel : part_of("", name(pass, view) + ".[RGB]").channels)
          one_part.parts[0].channels.push_back(channel);
      }
      expected.push_back(name("rgba", view) + ", " + name("albedo", view) + ", -");
    }
    EXPECT_EQ(all_choices(one_part), expected);
    EXPECT_EQ(all_choices(parts), expected);
  }
}

TEST(Roles, GuidesMayBeNamedAfterTheirBeauty) {
  EXPECT_THAT(all_choices(image_of("fg.[RGB]|fg_albedo.[RGB]|fg_normal.[XYZ]|BG.[RGB]|BG_albedo.[RGB]")),
              testing::UnorderedElementsAre("fg, fg_albedo, fg_normal", "BG, BG_albedo, -"));
  EXPECT_THAT(all_choices(image_of("[RGB]|albedo.[RGB]|fg.[RGB]|fg_N.[XYZ]")),
              testing::UnorderedElementsAre("RGB, albedo, -", "fg, -, fg_N"));
  EXPECT_THAT(all_choices(image_of("[RGB]|hair.[RGB]|hair_albedo.[RGB]|coat.[RGB]|coat_normal.[XYZ]")),
              ElementsAre("RGB, -, -"));
  EXPECT_THAT(all_choices(image_of("[RGB]|world.[RGB]|world_normal.[XYZ]")),
              ElementsAre("RGB, -, world_normal"));
}

TEST(Roles, LightGroupsAndOtherWordsAreNoViews) {
  EXPECT_THAT(all_choices(image_of("[RGB]|RGBA_left.[RGB]|RGBA_right.[RGB]")), ElementsAre("RGB, -, -"));
  EXPECT_THAT(all_choices(image_of("[RGB]|bright.[RGB]|key_left.[RGB]")), ElementsAre("RGB, -, -"));
}

TEST(Roles, ABeautyWithoutGuidesBorrowsNoOtherBeautys) {
  EXPECT_THAT(all_choices(image_of("[RGB]|albedo.[RGB]|right.[RGB]")),
              ElementsAre("RGB, albedo, -", "right, -, -"));
  EXPECT_THAT(all_choices(image_of("[RGB]|right.[RGB]|albedo.right.[RGB]")),
              testing::UnorderedElementsAre("RGB, -, -", "right, albedo.right, -"));
  EXPECT_THAT(all_choices(image_of("[RGB]|albedo.[RGB]|V.Combined.[RGB]")),
              ElementsAre("RGB, albedo, -", "V.Combined, -, -"));
  EXPECT_THAT(all_choices(image_of("[RGB]|V.Combined.[RGB]|V.albedo.[RGB]")),
              ElementsAre("RGB, -, -", "V.Combined, V.albedo, -"));
}

TEST(Roles, ViewLayersMayDifferOnlyInCaseOrSpacing) {
  EXPECT_THAT(all_choices(image_of("FG.Combined.[RGB]|FG.albedo.[RGB]|fg.Combined.[RGB]|f_g.Combined.[RGB]")),
              ElementsAre("FG.Combined, FG.albedo, -", "f_g.Combined, -, -", "fg.Combined, -, -"));
}

TEST(Roles, OnlyLightPassesAreLeftWithoutAWord) {
  const auto is_named_in_a_warning = [](const std::string& name) {
    return !find_unknown_colors(image_of("[RGB]|" + name + ".[RGB]")).empty();
  };
  for (const char* name : {"daylight", "Perspective", "beauty_transparent", "Denver", "composition"})
    EXPECT_TRUE(is_named_in_a_warning(name)) << name;
  for (const char* name : {"DiffDir", "Env", "TransCol", "Glossy Color", "combineddiffuse", "VRayRawGI",
                           "sss", "SpecularLighting", "CESSENTIAL_Reflect", "key_light"})
    EXPECT_FALSE(is_named_in_a_warning(name)) << name;
}

TEST(Roles, PartsThatAreRendersOfTheirOwnKeepTheirGuides) {
  const Image image{.parts = {part_of("foreground", "[RGB]|albedo.[RGB]|N.[XYZ]"),
                              part_of("background", "[RGB]|albedo.[RGB]")}};
  EXPECT_THAT(all_choices(image),
              ElementsAre("foreground, foreground.albedo, N", "background, background.albedo, -"));
}

TEST(Roles, DataIsNeitherALastResortNorAMatchForAWildcard) {
  for (const std::string name : {"P",
                                 "Pref",
                                 "P_camera",
                                 "__Pworld",
                                 "WorldPosition",
                                 "motionvectors",
                                 "Velocity",
                                 "VRayZDepth",
                                 "objectId",
                                 "ID",
                                 "IndexOB",
                                 "UV",
                                 "st",
                                 "CryptoMaterial01",
                                 "PuzzleMatte",
                                 "rsPuzzle",
                                 "PPM",
                                 "charmask",
                                 "VRayNoiseLevel",
                                 "CInfo_SamplingFocus",
                                 "OctWireframe",
                                 "FinalImageRoughness",
                                 "__WNref",
                                 "Ngn",
                                 "hituv",
                                 "CMasking_ID",
                                 "world_P",
                                 "albedo_mse",
                                 "normal_var",
                                 "ActorHitProxyMask00",
                                 "FinalImageMovieRenderQueue_WorldDepth"}) {
    EXPECT_THAT([&] { find_layers(image_of(name + ".[RGB]"), Role::kBeauty); },
                fails_with("has no layer that is known as a beauty"))
        << name;
    const Image image = image_of("[RGB]|DiffDir.[RGB]|key.[RGB]|other.[XYZ]|" + name + ".[RGB]");
    const Layer beauty = find_layer(image, Role::kBeauty);
    EXPECT_THAT(find_passes(image, beauty, "*"),
                ElementsAre(beauty, named_layer(image, "DiffDir"), named_layer(image, "key")))
        << name;
    EXPECT_THAT(find_passes(image, beauty, name), ElementsAre(named_layer(image, name)));
  }
}

TEST(Roles, AGuideFileGivesItsNamedOrItsPlainLayer) {
  const auto normal_in = [](const char* channels) {
    const Image image = image_of(channels);
    return display_name(image, find_layer(image, Role::kNormal));
  };
  EXPECT_EQ(normal_in("[RGB]|normal.[XYZ]"), "normal");
  EXPECT_EQ(normal_in("[XYZ]"), "XYZ");
  EXPECT_EQ(normal_in("whatever.[RGB]"), "whatever");
  EXPECT_THAT([&] { normal_in("[RGB]|albedo.[RGB]"); }, fails_with("known as a normal"));
}

TEST(Roles, NoBeautyIsGuessed) {
  EXPECT_THAT([] { choices(image_of("one.[RGB]|two.[RGB]")); }, fails_with(R"(its layers are "one", "two")"));
  EXPECT_THAT([] { choices(image_of("Z")); }, fails_with(R"(single channels "Z")"));
}

TEST(Layers, ComponentsComeInColourOrderWithTheirAlpha) {
  const Image image = image_of("Ci.[bgr]|V.Combined.[ABGR]|a|AO");
  EXPECT_THAT(channel_names(image, named_layer(image, "combined")),
              ElementsAre("V.Combined.R", "V.Combined.G", "V.Combined.B", "V.Combined.A"));
  EXPECT_THAT(channel_names(image, named_layer(image, "Ci")), ElementsAre("Ci.r", "Ci.g", "Ci.b", "a"));
  EXPECT_THAT(channel_names(image, named_layer(image, "ao")), ElementsAre("AO"));
}

TEST(Layers, AMissingOrAmbiguousNameListsTheChoices) {
  const Image image = image_of("V.Combined.[RGB]|W.Combined.[RGB]");
  EXPECT_THAT([&] { named_layer(image, "Combined"); }, fails_with(R"(any of "V.Combined", "W.Combined")"));
  EXPECT_THAT([&] { named_layer(image, "bined"); },
              fails_with(R"(no layer "bined"; its layers are "V.Combined")"));
}

TEST(Layers, IdentifiersAreNotPixels) {
  Image image = image_of("[RGB]");
  for (Channel& channel : image.parts[0].channels) channel.type = SampleType::kUint32;
  EXPECT_THAT(list_layers(image), testing::IsEmpty());
}

}  // namespace
}  // namespace midframe::tool
