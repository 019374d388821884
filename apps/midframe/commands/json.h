// What --json prints. Scripts depend on these keys: add to them, but do not rename them.
#pragma once

#include <midframe/midframe.h>

#include <vector>

namespace midframe::tool {

struct BenchReport;
struct DenoiseReport;
struct GraphBenchReport;
struct GraphInspectReport;
struct InspectReport;
struct ModelsReport;
struct RunReport;
struct RunSequenceReport;
struct UpscaleReport;
struct UpscalerBenchReport;

void print_json(const std::vector<mf_device_info>& devices);
void print_json(const BenchReport& report);
void print_json(const DenoiseReport& report);
void print_json(const GraphBenchReport& report);
void print_json(const GraphInspectReport& report);
void print_json(const InspectReport& report);
void print_json(const ModelsReport& report);
void print_json(const RunReport& report);
void print_json(const RunSequenceReport& report);
void print_json(const UpscaleReport& report);
void print_json(const UpscalerBenchReport& report);

}  // namespace midframe::tool
