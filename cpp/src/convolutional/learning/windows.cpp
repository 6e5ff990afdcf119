#include "convolutional/learning/windows.hpp"

#include "convolutional/convolutional.hpp"
#include "linalg/select.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

/// Of the rows that are not zero.
std::vector<double> norms_of(const UnitAtoms<double>& rows) {
  std::vector<double> norms(rows.norms(), rows.norms() + rows.n_atoms());
  std::erase(norms, 0);
  return norms;
}

/// The norm of a loud window that is no outlier, or 1 if all are silent.
double loud_norm(const UnitAtoms<double>& windows) {
  const std::vector<double> norms = norms_of(windows);
  return norms.empty() ? 1 : quantile(norms, 0.95);
}

}  // namespace

void read_loudest_window(const Patch& patch, const Box& positions, Shape shape, double* out) {
  const Box box = covered_by(positions, shape);
  std::vector<double> energies(box.size());
  Patch::for_each_row(patch, {shape.n_channels, box.height, box.width}, box.y, box.x,
                      [&](const double* values, Index first) {
                        for (Index x = 0; x < box.width; ++x)
                          energies[first % box.size() + x] += values[x] * values[x];
                      });
  // A parabola on each axis in turn weighs the middle most.
  const auto weigh = [&](Index n_taps, Index step) {
    std::vector<double> sums(energies.size() - (n_taps - 1) * step);
    for (Index tap = 0; tap < n_taps; ++tap) {
      const auto weight = static_cast<double>((tap + 1) * (n_taps - tap));
      for (Index at = 0; at < length(sums); ++at) sums[at] += weight * energies[at + tap * step];
    }
    energies = std::move(sums);
  };
  weigh(shape.width, 1);
  weigh(shape.height, box.width);
  Index best = 0;
  Box{0, 0, positions.height, positions.width}.for_each([&](Index y, Index x) {
    if (energies[y * box.width + x] > energies[best]) best = y * box.width + x;
  });
  patch.read_window(shape, box.y + best / box.width, box.x + best % box.width, out);
}

Matrix<double> sample_windows(const Recordings& recordings, Team& team) {
  constexpr Index kMostWindows = 4096;
  const Layout& layout = recordings.layout();
  Matrix<double> windows(std::min(kMostWindows, layout.n_cells()), layout.atom().size());
  std::vector<double> observed_fractions(windows.rows(), 1);
  team.for_ranges(windows.rows(), 64, [&](Index begin, Index end, int /*thread*/) {
    Patch patch;
    for (Index i = begin; i < end; ++i) {
      const Index cell = i * layout.n_cells() / windows.rows();
      recordings.read(layout.signal_of(cell), layout.positions_of(cell), patch);
      read_loudest_window(patch, layout.positions_of(cell), layout.atom(), windows[i]);
      scale(windows[i], recordings.scale(layout.signal_of(cell)), windows.cols());
      if (!patch.has_mask()) continue;
      const Index sample_count =
          layout.atom().n_channels * covered_by(layout.positions_of(cell), layout.atom()).size();
      observed_fractions[i] =
          squared_norm(patch.mask(), patch.size()) / static_cast<double>(sample_count);
    }
  });
  // A window at the edge of a gap holds only a part of an event, and less than its noise.
  constexpr double kMinRelativeFraction = 0.6;
  const double min_fraction = kMinRelativeFraction * quantile(observed_fractions, 0.9);
  for (Index i = 0; i < windows.rows(); ++i) {
    if (observed_fractions[i] < min_fraction) std::fill_n(windows[i], windows.cols(), 0.0);
  }
  return windows;
}

double suggested_alpha(const Stack& signals, Shape atom, Team& team) {
  const UnitAtoms<double> windows(sample_windows(Recordings(signals, atom, team), team));
  const std::vector<double> norms = norms_of(windows);
  if (norms.empty()) return 1;
  // If the quietest windows are noise, few of its correlations pass three standard deviations.
  const double noise = quantile(norms, 0.1) / std::sqrt(static_cast<double>(atom.size()));
  const double loud = loud_norm(windows);
  return std::clamp(3 * noise, 0.2 * loud, 0.5 * loud);
}

/// By the exponential keys of Efraimidis and Spirakis (2006).
Matrix<double> draw_loud(const Matrix<double>& windows, Index count, std::mt19937_64& random) {
  const UnitAtoms<double> unit(windows);
  const double loud = loud_norm(unit);
  std::vector<std::pair<double, Index>> keys(windows.rows());
  for (Index i = 0; i < windows.rows(); ++i) {
    const double size = std::clamp(unit.norms()[i] / loud, 1e-100, 1.0);
    keys[i] = {std::exponential_distribution()(random) / (size * size), i};
  }
  std::ranges::sort(keys);
  Matrix<double> drawn(std::min(count, windows.rows()), windows.cols());
  for (Index i = 0; i < drawn.rows(); ++i)
    std::copy_n(windows[keys[i].second], windows.cols(), drawn[i]);
  return drawn;
}

TypicalWindows::TypicalWindows(const Matrix<double>& windows, const Matrix<double>& atoms,
                               Index n_atoms, Shape shape, Team& team)
    : rows_(windows.rows() + n_atoms, windows.cols()),
      likeness_(windows.rows(), rows_.rows()),
      weights_(windows.rows()),
      matched_(windows.rows()) {
  const UnitAtoms<double> unit(windows);
  const double loud = loud_norm(unit);
  for (Index i = 0; i < rows_.rows(); ++i)
    std::copy_n(i < windows.rows() ? unit[i] : atoms[i - windows.rows()], rows_.cols(), rows_[i]);
  const Correlator<float> correlator(rows_, shape);
  const Box shifts = nearby_shifts(shape);
  team.for_ranges(windows.rows(), 8, [&](Index begin, Index end, int /*thread*/) {
    Patch patch;
    Correlations<float> found;
    for (Index i = begin; i < end; ++i) {
      patch.surround(rows_[i], shape, shifts);
      correlator.apply(patch, shifts, found);
      for (Index j = 0; j < rows_.rows(); ++j) {
        float most = 0;
        Box{0, 0, shifts.height, shifts.width}.for_each([&](Index y, Index x) {
          most = larger(most, std::abs(found.maps[j][y * found.stride + x]));
        });
        likeness_[i][j] = std::pow(most * found.scale, 2);
        if (j >= windows.rows()) matched_[i] = std::max(matched_[i], likeness_[i][j]);
      }
      weights_[i] = std::min(unit.norms()[i] / loud, 1.0);
    }
  });
}

const double* TypicalWindows::pick() {
  // A window's match with itself only breaks ties.
  constexpr double kOwnShare = 1e-3;
  constexpr double kRounding = 1e-4;
  std::vector<double> gains(weights_.size());
  for (Index i = 0; i < length(gains); ++i) {
    for (Index j = 0; j < length(gains); ++j)
      gains[j] += weights_[i] * (i == j ? kOwnShare : 1) *
                  std::max(likeness_[i][j] - matched_[i] - kRounding, 0.0);
  }
  const Index best = std::ranges::max_element(gains) - gains.begin();
  if (gains.empty() || gains[best] == 0) return nullptr;
  for (Index i = 0; i < length(gains); ++i) matched_[i] = std::max(matched_[i], likeness_[i][best]);
  return rows_[best];
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
