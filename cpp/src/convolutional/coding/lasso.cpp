// The convolutional Lasso, by Schwarz's alternating method. Each phase lays out windows of cells
// with a cell between them, so they are independent, and solves those where something has changed.
// The next phase lays them across those gaps. It ends when every cell has been found optimal since
// the last change near it.
#include "convolutional/coding/coders.hpp"
#include "convolutional/coding/window_lasso.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

struct Window {
  Index signal;
  Box cells;
  Index n_nonzero = 0;
  double error = 0;
};

class Alternating {
 public:
  Alternating(const LassoJob& job, double slack, Team& team)
      : job_(job),
        layout_(job.recordings.layout()),
        slack_(slack),
        team_(team),
        is_open_(layout_.n_cells(), true),
        sides_(layout_.n_signals(), first_side()) {}

  std::vector<Status> run() {
    // Windows grow now and then, as a dense code carries a change far.
    constexpr Index kPassesAtOneSize = 16;
    constexpr Index kMostPasses = 256;
    const Index n_passes = job_.options.max_iter.value_or(kMostPasses);
    std::vector<WindowLasso> solvers;
    while (length(solvers) < team_.size()) solvers.emplace_back(job_);
    for (Index pass = 1; pass <= n_passes && std::ranges::count(is_open_, true) > 0; ++pass) {
      for (const auto& [down, across] : {std::pair(0, 0), {1, 1}, {0, 1}, {1, 0}}) {
        std::vector<Window> windows = open_windows(down, across);
        team_.for_each(length(windows), [&](Index i, int thread) {
          auto& [signal, cells, n_nonzero, error] = windows[i];
          error = solvers[thread].improve(signal, layout_.positions_of(cells));
        });
        for (const Window& window : windows) close_or_open(window);
      }
      if (pass % kPassesAtOneSize == 0) grow_windows();
    }
    std::vector<Status> statuses(layout_.n_signals(), Status::Solved);
    for (Index cell = 0; cell < layout_.n_cells(); ++cell) {
      if (is_open_[cell])
        statuses[layout_.signal_of(cell)] =
            job_.options.max_iter ? Status::IterationLimit : Status::Unverified;
    }
    return statuses;
  }

 private:
  static constexpr Index kUsualSide = 3;

  /// Smaller windows need more passes, and larger ones are cubic in their atoms. In a picture, one
  /// cell can hold a hundred. But a rough solve makes too few passes to start so small.
  [[nodiscard]] Index first_side() const {
    return layout_.cells().height > 1 && slack_ <= 1 ? 1 : kUsualSide;
  }

  /// On each axis, the windows are moved by half their spacing or not.
  [[nodiscard]] std::vector<Window> open_windows(int down, int across) const {
    const Box all = layout_.cells();
    std::vector<Window> windows;
    for (Index signal = 0; signal < layout_.n_signals(); ++signal) {
      const Index side = sides_[signal];
      const auto first = [side](Index n_cells, int is_moved) {
        return n_cells > side ? -is_moved * (side + 1) / 2 : 0;
      };
      // With one axis to cover, that one is moved in every other phase.
      const int is_moved = all.height > side ? across : down;
      for (Index y = first(all.height, down); y < all.height; y += side + 1) {
        for (Index x = first(all.width, is_moved); x < all.width; x += side + 1) {
          const Box cells = Box{y, x, side, side}.within(all);
          bool is_open = false;
          Index n_nonzero = 0;
          cells.for_each([&](Index row, Index column) {
            is_open |= is_open_[layout_.number(signal, row, column)];
            n_nonzero += length(job_.codes[layout_.number(signal, row, column)]);
          });
          if (is_open) windows.push_back({signal, cells, n_nonzero});
        }
      }
    }
    // Where they are few, the slowest go first, so that no thread is left with one at the end.
    constexpr Index kFewWindows = 1024;
    if (length(windows) <= kFewWindows)
      std::ranges::sort(windows, std::greater(), &Window::n_nonzero);
    return windows;
  }

  void close_or_open(const Window& window) {
    const bool has_changed = window.error > slack_;
    (has_changed ? window.cells.grown(1, 1).within(layout_.cells()) : window.cells)
        .for_each(
            [&](Index y, Index x) { is_open_[layout_.number(window.signal, y, x)] = has_changed; });
  }

  /// Unless the exact Lasso would get more atoms than it solves in moments.
  void grow_windows() {
    constexpr Index kMostAtoms = 3000;
    const Box all = layout_.cells();
    for (Index signal = 0; signal < layout_.n_signals(); ++signal) {
      const Index side = 2 * sides_[signal] + 1;
      Index densest = 1;
      all.for_each([&](Index y, Index x) {
        densest = std::max(densest, length(job_.codes[layout_.number(signal, y, x)]));
      });
      const Index n_atoms = densest * std::min(side, all.height) * std::min(side, all.width);
      if (side == kUsualSide || (n_atoms <= kMostAtoms && side < kMostAtoms)) sides_[signal] = side;
    }
  }

  const LassoJob& job_;
  const Layout& layout_;
  double slack_;
  Team& team_;
  /// For each cell, whether it has yet to be found optimal.
  std::vector<bool> is_open_;
  /// Of each signal's windows, in cells.
  std::vector<Index> sides_;
};

}  // namespace

std::vector<Status> solve_lasso(const Recordings& recordings, const Filters& filters,
                                const Lasso& options, Accuracy accuracy, CodeCells& codes,
                                Team& team) {
  const LassoJob job{recordings, filters, options, accuracy.tolerance, codes};
  return Alternating(job, accuracy.slack, team).run();
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
