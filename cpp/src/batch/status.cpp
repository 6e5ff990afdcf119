#include <numeric>

#include "sparsecode/encode.hpp"

namespace sparsecode {
namespace {

std::string_view shortfall_of(Status status) {
  switch (status) {
    case Status::Solved:
    case Status::Approximate:
      break;
    case Status::IterationLimit:
      return "stopped at max_iter, before they were optimal";
    case Status::Infeasible:
      return "cannot be fitted within the error bound, and got the code of least error";
    case Status::Unverified:
      return "could not be proved optimal, as the atoms are too ill-conditioned";
  }
  return {};
}

}  // namespace

StatusCounts count_statuses(std::span<const Status> statuses) {
  StatusCounts counts = {};
  // Nearly always all are solved, which is quick to see.
  unsigned char any_bits = 0;
  for (const Status status : statuses) any_bits |= static_cast<unsigned char>(status);
  if (static_cast<Status>(any_bits) == Status::Solved) return {std::ssize(statuses)};
  for (const Status status : statuses) count(counts, status);
  return counts;
}

std::string describe_shortfalls(const StatusCounts& counts) {
  std::string text;
  for (std::size_t i = 0; i < counts.size(); ++i) {
    const std::string_view shortfall = shortfall_of(static_cast<Status>(i));
    if (counts[i] == 0 || shortfall.empty()) continue;
    if (!text.empty()) text += "; ";
    text += std::to_string(counts[i]) + " of " +
            std::to_string(std::reduce(counts.begin(), counts.end())) + " signals ";
    text += shortfall;
  }
  return text;
}

}  // namespace sparsecode
