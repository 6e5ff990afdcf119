// The slow part of a signal: straight lines through robust means of windows three atoms long.
#include <numeric>

#include "convolutional/convolutional.hpp"
#include "convolutional/recordings.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

/// Evenly spread windows that lie wholly inside one axis. A knot stands at the middle of each.
struct Knots {
  Knots(Index length, Index atom_length)
      : window(std::min(3 * std::max<Index>(atom_length, 4), length)),
        count(1 + 3 * (length - window) / window),
        spacing(count > 1 ? static_cast<double>(length - window) / static_cast<double>(count - 1)
                          : 1) {
    if (count == 1) window = length;
  }

  [[nodiscard]] Index first_of(Index knot) const {
    return std::lround(static_cast<double>(knot) * spacing);
  }

  struct Between {
    Index before;
    Index after;
    /// Beyond the outer knots, the last line goes on.
    double share;
  };

  [[nodiscard]] Between at(Index place) const {
    const double knots =
        (static_cast<double>(place) - static_cast<double>(window - 1) / 2) / spacing;
    const Index before =
        std::clamp<Index>(static_cast<Index>(knots), 0, std::max<Index>(count - 2, 0));
    return {before, std::min(before + 1, count - 1), knots - static_cast<double>(before)};
  }

  Index window;
  Index count;
  double spacing;
};

struct Baseline {
  void read(Index item, Index channel, Index y, Index x, Index count, double* out) const {
    signals.read(item, channel, y, x, count, out);
    const auto [above, below, down_share] = down.at(y);
    const double* plane =
        &levels[(item * signals.shape.n_channels + channel) * down.count * across.count];
    const auto level = [&, above = plane + above * across.count,
                        below = plane + below * across.count, share = down_share](Index knot) {
      return above[knot] + share * (below[knot] - above[knot]);
    };
    for (Index i = 0; i < count; ++i) {
      const auto [left, right, share] = across.at(x + i);
      out[i] -= level(left) + share * (level(right) - level(left));
    }
  }

  /// The mean of the middle half of what is left in a knot's window. Events hardly move it, and
  /// unlike the median it is steady on a tone. It is NaN if the window has no observed value.
  [[nodiscard]] double measure(Index knot, std::vector<double>& values) const {
    const Index plane = knot / across.count / down.count;
    values.resize(down.window * across.window);
    std::vector<double> mask(signals.read_observed ? values.size() : 0);
    const auto [item, channel] = std::div(plane, signals.shape.n_channels);
    const Index top = down.first_of(knot / across.count % down.count);
    const Index left = across.first_of(knot % across.count);
    for (Index y = 0; y < down.window; ++y) {
      read(item, channel, top + y, left, across.window, &values[y * across.window]);
      if (!mask.empty())
        signals.read_observed(item, channel, top + y, left, across.window,
                              &mask[y * across.window]);
    }
    if (!mask.empty()) {
      Index count = 0;
      for (Index i = 0; i < length(mask); ++i) {
        if (mask[i] != 0) values[count++] = values[i];
      }
      if (count == 0) return std::numeric_limits<double>::quiet_NaN();
      values.resize(count);
    }
    const auto begin = values.begin() + length(values) / 4;
    const auto end = values.end() - length(values) / 4;
    std::nth_element(values.begin(), begin, values.end());
    std::nth_element(begin + 1, end, values.end());
    // Measured from one of them, a constant comes out exactly.
    const double sum =
        std::transform_reduce(begin, end, 0.0, std::plus(), [&](double v) { return v - *begin; });
    return *begin + sum / static_cast<double>(end - begin);
  }

  /// Gives each knot that is NaN the level of the nearest measured one on an axis, or else 0.
  void fill_gaps() {
    for (const auto& [count, step] :
         {std::pair(across.count, Index{1}), {down.count, across.count}}) {
      for (Index first = 0; first < length(levels); ++first) {
        if (first / step % count == 0) fill_line(&levels[first], count, step);
      }
    }
    std::ranges::replace_if(levels, [](double level) { return std::isnan(level); }, 0.0);
  }

  static void fill_line(double* line, Index count, Index step) {
    for (Index begin = 0, end = 0; begin < count; begin = ++end) {
      while (end < count && std::isnan(line[end * step])) ++end;
      for (Index i = begin; i < end && end - begin < count; ++i) {
        const bool takes_next = begin == 0 || (end < count && end - i <= i - begin);
        line[i * step] = line[(takes_next ? end : begin - 1) * step];
      }
    }
  }

  /// Each knot takes a third from either neighbour, which leaves a straight line as it is.
  void smooth() {
    for (const auto& [count, step] :
         {std::pair(across.count, Index{1}), {down.count, across.count}}) {
      const std::vector<double> last = levels;
      for (Index i = 0; i < length(levels); ++i) {
        if (const Index place = i / step % count; place > 0 && place + 1 < count)
          levels[i] += ((last[i - step] - last[i]) + (last[i + step] - last[i])) / 3;
      }
    }
  }

  Stack signals;
  Knots down;
  Knots across;
  std::vector<double> levels =
      std::vector<double>(signals.n_items * signals.shape.n_channels * down.count * across.count);
};

}  // namespace

Stack without_baseline(const Stack& signals, Shape atom, Team& team) {
  // Under a steep drift, the first round trims the wrong values, and events leak into it. So only
  // its slow part is kept, and the second round measures what that leaves.
  constexpr int kRounds = 2;
  const Recordings checked(signals, atom, team);
  const auto baseline = std::make_shared<Baseline>(
      Baseline{signals, {signals.shape.height, atom.height}, {signals.shape.width, atom.width}});
  for (int round = 0; round < kRounds; ++round) {
    baseline->smooth();
    baseline->smooth();
    std::vector<double> levels = baseline->levels;
    const Index grain = 1 + (1 << 15) / (baseline->down.window * baseline->across.window);
    team.for_ranges(length(levels), grain, [&](Index begin, Index end, int /*thread*/) {
      std::vector<double> values;
      for (Index knot = begin; knot < end; ++knot) levels[knot] += baseline->measure(knot, values);
    });
    baseline->levels = std::move(levels);
    if (signals.read_observed) baseline->fill_gaps();
  }
  return {std::bind_front(&Baseline::read, baseline), signals.n_items, signals.shape,
          signals.is_single, signals.read_observed};
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
