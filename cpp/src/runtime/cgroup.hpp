// The limits that a container, a batch system or systemd sets through Linux's control groups.
#pragma once

#include <limits>
#include <string>

namespace sparsecode {

/// Infinite where there is no limit.
struct CgroupLimits {
  double bytes = std::numeric_limits<double>::infinity();
  double cores = std::numeric_limits<double>::infinity();
};

/// The tightest limits of this process's groups and of their ancestors, in version 1 or 2.
/// `root` is put before every path.
CgroupLimits read_cgroup_limits(const std::string& root);

/// The same for the real file system, read once.
const CgroupLimits& cgroup_limits();

}  // namespace sparsecode
