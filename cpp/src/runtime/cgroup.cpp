#include "runtime/cgroup.hpp"

#include <algorithm>
#include <fstream>
#include <iterator>
#include <sstream>
#include <vector>

namespace sparsecode {
namespace {

using Words = std::vector<std::string>;

Words words_in(std::istream&& text) {
  return {std::istream_iterator<std::string>(text), std::istream_iterator<std::string>()};
}

/// Infinity for "max", for −1, and for a word that is missing.
double limit_at(const Words& words, std::size_t place) {
  double value = 0;
  if (place < words.size()) std::istringstream(words[place]) >> value;
  return value > 0 ? value : std::numeric_limits<double>::infinity();
}

void tighten(CgroupLimits& limits, const std::string& folder) {
  const auto file = [&](const char* name) { return words_in(std::ifstream(folder + "/" + name)); };
  // Only here does version 1 show the limit of an ancestor that is not mounted.
  const Words stat = file("memory.stat");
  const auto label = std::ranges::find(stat, "hierarchical_memory_limit") - stat.begin();
  limits.bytes = std::min({limits.bytes, limit_at(file("memory.max"), 0),
                           limit_at(file("memory.limit_in_bytes"), 0), limit_at(stat, label + 1)});

  const auto allow = [&](double quota, double period) {
    if (const double cores = quota / period; cores > 0)
      limits.cores = std::min(limits.cores, cores);
  };
  const Words bandwidth = file("cpu.max");
  allow(limit_at(bandwidth, 0), limit_at(bandwidth, 1));
  allow(limit_at(file("cpu.cfs_quota_us"), 0), limit_at(file("cpu.cfs_period_us"), 0));
}

bool lists(const std::string& list, const std::string& item) {
  return ("," + list + ",").find("," + item + ",") != std::string::npos;
}

/// A path of mountinfo, where a space or a backslash is written as a backslash and three octal
/// digits. The root becomes empty.
std::string decoded(std::string path) {
  for (std::size_t at = 0; at + 3 < path.size(); ++at) {
    if (path[at] != '\\') continue;
    const long code = std::strtol(path.substr(at + 1, 3).c_str(), nullptr, 8);
    path.replace(at, 4, 1, static_cast<char>(code));
  }
  return path == "/" ? "" : path;
}

/// This process's group for a controller. Version 2 has one hierarchy, which names no controller.
std::string own_group(const std::string& root, const std::string& controller) {
  std::ifstream file(root + "/proc/self/cgroup");
  std::string number;
  std::string controllers;
  std::string path;
  while (std::getline(file, number, ':') && std::getline(file, controllers, ':') &&
         std::getline(file, path)) {
    if (lists(controllers, controller)) return path;
  }
  return "/";
}

/// Visits `group` and its ancestors, in a mount that shows the hierarchy from `top` down.
void tighten_along(CgroupLimits& limits, const std::string& mount_point, const std::string& top,
                   const std::string& group) {
  if (!(group + "/").starts_with(top + "/") || group.starts_with("/..")) return;
  std::string below = group.substr(top.size());
  for (; !below.empty(); below.erase(below.rfind('/'))) tighten(limits, mount_point + below);
  tighten(limits, mount_point);
}

}  // namespace

CgroupLimits read_cgroup_limits(const std::string& root) {
  CgroupLimits limits;
  std::ifstream mounts(root + "/proc/self/mountinfo");
  for (std::string line; std::getline(mounts, line);) {
    // ID, parent, device, top, mount point, options, optional fields, "-", type, source, options.
    const Words fields = words_in(std::istringstream(line));
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 5 || fields.end() - dash < 3) continue;
    const std::string& type = dash[1];
    for (const std::string controller : {"", "memory", "cpu"}) {
      if (controller.empty() ? type == "cgroup2"
                             : type == "cgroup" && lists(fields.back(), controller)) {
        tighten_along(limits, root + decoded(fields[4]), decoded(fields[3]),
                      own_group(root, controller));
      }
    }
  }
  return limits;
}

const CgroupLimits& cgroup_limits() {
  static const CgroupLimits once = read_cgroup_limits("");
  return once;
}

}  // namespace sparsecode
