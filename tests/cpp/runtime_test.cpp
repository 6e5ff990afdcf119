#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <map>
#include <random>

#include "dispatch/cpu.hpp"
#include "runtime/backoff.hpp"
#include "runtime/cgroup.hpp"

namespace sparsecode {
namespace {

/// The limits in a folder that holds only these files.
CgroupLimits limits_of(const std::map<std::string, std::string>& files) {
  const std::string root = testing::TempDir() + "cgroup" + std::to_string(std::random_device()());
  for (const auto& [name, content] : files) {
    std::filesystem::create_directories(std::filesystem::path(root + name).parent_path());
    std::ofstream(root + name) << content << '\n';
  }
  const CgroupLimits limits = read_cgroup_limits(root);
  std::filesystem::remove_all(root);
  return limits;
}

using namespace std::chrono_literals;
constexpr Backoff::Clock::time_point kNoon{12h};

TEST(Backoff, IgnoresBriefStallsAndThoseOfLongLoops) {
  Backoff backoff;
  backoff.note(kNoon - 500us, kNoon, 500us);
  backoff.note(kNoon - 50ms, kNoon, 4ms);
  EXPECT_FALSE(backoff.is_on(kNoon, kNoon - 1s));
}

TEST(Backoff, DoublesWhileStallsRecurAndThenForgetsThem) {
  Backoff backoff;
  auto now = kNoon;
  const auto expect_pause = [&](std::chrono::milliseconds pause) {
    backoff.note(now, now + 4ms, 4ms);
    now += 4ms + pause;
    EXPECT_TRUE(backoff.is_on(now - 1us, kNoon));
    EXPECT_FALSE(backoff.is_on(now, kNoon));
  };
  for (const auto pause : {4ms, 8ms, 16ms, 32ms, 64ms, 100ms, 100ms}) expect_pause(pause);
  now += 1s;
  expect_pause(4ms);
}

TEST(Backoff, CostsALaterCallNoMoreThanOneStall) {
  Backoff backoff;
  auto now = kNoon;
  for (int i = 0; i < 6; ++i, now += 5ms) backoff.note(now, now + 4ms, 4ms);
  EXPECT_TRUE(backoff.is_on(now + 50ms, kNoon));
  EXPECT_TRUE(backoff.is_on(now + 3ms, now));
  EXPECT_FALSE(backoff.is_on(now + 4ms, now));
}

constexpr const char* kVersion2 = "30 23 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw";

TEST(Cgroups, SetNoLimitUnlessTheySaySo) {
  for (const CgroupLimits limits : {limits_of({}), limits_of({
                                                       {"/proc/self/mountinfo", kVersion2},
                                                       {"/proc/self/cgroup", "0::/"},
                                                       {"/sys/fs/cgroup/memory.max", "max"},
                                                       {"/sys/fs/cgroup/cpu.max", "max 100000"},
                                                   })}) {
    EXPECT_TRUE(std::isinf(limits.bytes));
    EXPECT_TRUE(std::isinf(limits.cores));
  }
}

TEST(Cgroups, OfVersion2TakeTheTightestAncestor) {
  const CgroupLimits limits = limits_of({
      {"/proc/self/mountinfo", kVersion2},
      {"/proc/self/cgroup", "0::/jobs/job:7/step"},
      {"/sys/fs/cgroup/jobs/memory.max", "9000"},
      {"/sys/fs/cgroup/jobs/cpu.max", "150000 100000"},
      {"/sys/fs/cgroup/jobs/job:7/memory.max", "4000"},
      {"/sys/fs/cgroup/jobs/job:7/step/memory.max", "max"},
      {"/sys/fs/cgroup/jobs/job:7/step/cpu.max", "200000 50000"},
      {"/sys/fs/cgroup/jobs/other/memory.max", "1"},
  });
  EXPECT_EQ(limits.bytes, 4000);
  EXPECT_EQ(limits.cores, 1.5);
}

TEST(Cgroups, OfVersion1HaveAHierarchyForEachController) {
  const CgroupLimits limits = limits_of({
      {"/proc/self/mountinfo",
       "1 0 0:1 / /my\\040groups/memory rw - cgroup cgroup rw,memory\n"
       "2 0 0:2 / /cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n"
       "3 0 0:3 / /unified rw - cgroup2 cgroup2 rw"},
      {"/proc/self/cgroup", "5:cpuset:/other\n4:memory:/a/b\n3:cpu,cpuacct:/c/d\n0::/"},
      {"/my groups/memory/a/memory.limit_in_bytes", "5000"},
      {"/my groups/memory/a/b/memory.limit_in_bytes", "9223372036854771712"},
      {"/cpu,cpuacct/c/cpu.cfs_quota_us", "300000"},
      {"/cpu,cpuacct/c/cpu.cfs_period_us", "100000"},
      {"/cpu,cpuacct/c/d/cpu.cfs_quota_us", "-1"},
      {"/cpu,cpuacct/c/d/cpu.cfs_period_us", "100000"},
  });
  EXPECT_EQ(limits.bytes, 5000);
  EXPECT_EQ(limits.cores, 3);
}

TEST(Cgroups, OfAContainerAreMountedFromItsOwnGroupDown) {
  const CgroupLimits limits = limits_of({
      {"/proc/self/mountinfo",
       "1 0 0:1 /pod/box /memory ro - cgroup cgroup rw,memory\n"
       "2 0 0:2 /pod/box /cpu ro - cgroup cgroup rw,cpu\n"
       "3 0 0:2 /pod/bo /other ro - cgroup cgroup rw,cpu"},
      {"/proc/self/cgroup", "4:memory:/pod/box\n3:cpu:/pod/box/inner"},
      {"/memory/memory.limit_in_bytes", "8000"},
      {"/memory/memory.stat", "cache 1\nhierarchical_memory_limit 7000\ntotal_cache 1"},
      {"/cpu/inner/cpu.cfs_quota_us", "50000"},
      {"/cpu/inner/cpu.cfs_period_us", "100000"},
      {"/other/cpu.cfs_quota_us", "1000"},
      {"/other/cpu.cfs_period_us", "100000"},
  });
  EXPECT_EQ(limits.bytes, 7000);
  EXPECT_EQ(limits.cores, 0.5);
}

#if defined(__x86_64__) && defined(__linux__)
TEST(Cpu, HasTheLevelsThatTheKernelsFlagsAddUpTo) {
  std::ifstream file("/proc/cpuinfo");
  std::string flags;
  while (std::getline(file, flags) && !flags.starts_with("flags")) continue;
  const auto has = [&](std::initializer_list<std::string> names) {
    return std::ranges::all_of(names, [&](const std::string& name) {
      return (flags + " ").find(" " + name + " ") != std::string::npos;
    });
  };
  const bool is_v3 = has({"cx16", "lahf_lm", "popcnt", "pni", "sse4_1", "sse4_2", "ssse3", "avx",
                          "avx2", "bmi1", "bmi2", "f16c", "fma", "abm", "movbe", "xsave"});
  EXPECT_EQ(cpu_features().include(kX86V3), is_v3);
  EXPECT_EQ(cpu_features().include(kX86V4),
            is_v3 && has({"avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl"}));
}
#endif

}  // namespace
}  // namespace sparsecode
