// Matching pursuit over all shifts. Each cell's best score is ranked. Only the cells near recent
// picks keep all their correlations, which a pick changes by the atoms' overlaps. Near unobserved
// samples the overlaps do not hold, so those cells are correlated again.
#include <set>
#include <unordered_map>

#include "convolutional/coding/coders.hpp"
#include "solvers/pursuit/goal.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

class Pursuit {
 public:
  Pursuit(const Recordings& recordings, const Filters& filters, const Correlator<double>& squares,
          Index signal, CodeCells& codes, Team& team)
      : recordings_(recordings),
        layout_(recordings.layout()),
        filters_(filters),
        squares_(squares),
        signal_(signal),
        first_cell_(layout_.number(signal, 0, 0)),
        codes_(codes),
        team_(team),
        peaks_(layout_.cells().size()),
        has_mask_(peaks_.size()),
        most_kept_(kMostKeptValues /
                       (filters.n_atoms() * layout_.positions_of(first_cell_).size()) +
                   128) {}

  Status run(const Mp& options) {
    // Where the bound cannot be met, the residual only creeps towards its least.
    constexpr Index kMostPicksAValue = 1000;
    constexpr double kLeastShare = 1e-7;
    std::vector<Index> cells(peaks_.size());
    std::iota(cells.begin(), cells.end(), first_cell_);
    for (const Index cell : cells) codes_[cell].clear();
    correlate(cells, length(cells) <= most_kept_);

    const Index n_values = recordings_.shape().size();
    const Goal goal(options.n_nonzero, options.max_squared_error, n_values);
    const double scale = recordings_.scale(signal_);
    const double bound = options.max_squared_error.value_or(0) / scale / scale;
    const double norm = recordings_.norm(signal_);
    const double rounding = 4 * product_rounding<double>(filters_.shape().size()) * norm;
    double squared_error = norm * norm;
    for (Index n_picks = 0; n_picks < goal.max_picks; ++n_picks) {
      if (options.max_squared_error && squared_error <= bound) break;
      const double score = -ranking_.begin()->first;
      if (score <= rounding) {
        const bool is_exact = squared_error <= kLeastShare * kLeastShare * norm * norm;
        return options.max_squared_error && !is_exact ? Status::Infeasible : Status::Solved;
      }
      if (n_picks == kMostPicksAValue * n_values) return Status::Unverified;
      if (n_picks % 64 == 0) checkpoint();
      squared_error -= std::pow(pick(), 2);
    }
    return Status::Solved;
  }

 private:
  static constexpr Index kMostKeptValues = Index{1} << 24;

  /// Returns its score, whose square is the decrease of the squared error.
  double pick() {
    const Index cell = ranking_.begin()->second;
    const Activation best = peaks_[cell - first_cell_];
    const Box position{best.y, best.x, 1, 1};
    const Box reach = reach_of(position, filters_.shape());
    bool is_missing = false;
    bool is_near_mask = false;
    layout_.for_each_cell(signal_, reach, [&](Index near) {
      is_missing |= !kept_.contains(near);
      is_near_mask |= has_mask_[near - first_cell_] != 0;
    });
    if (is_near_mask) {
      Patch patch;
      recordings_.read(signal_, position, patch);
      add_to_code(cell, best, filters_.compute_gain(best, patch));
      std::vector<Index> cells;
      layout_.for_each_cell(signal_, reach, [&](Index near) { cells.push_back(near); });
      for (const Index near : cells) kept_.erase(near);
      correlate(cells, false);
      return best.value;
    }
    if (is_missing) keep_the_likeliest();
    layout_.for_each_cell(signal_, reach, [&](Index near) { subtract(best, reach, near); });
    add_to_code(cell, best, 1);
    return best.value;
  }

  void add_to_code(Index cell, Activation selected, double gain) {
    selected.value *= gain;
    std::vector<Activation>& code = codes_[cell];
    const auto same = std::ranges::find_if(code, [&](const Activation& own) {
      return own.atom == selected.atom && own.y == selected.y && own.x == selected.x;
    });
    if (same == code.end()) {
      code.push_back(selected);
    } else {
      same->value += selected.value;
    }
  }

  /// Works out the correlations around the next several picks at once, which threads can share.
  void keep_the_likeliest() {
    constexpr Index kAhead = 12;
    if (length(kept_) + 9 * kAhead > most_kept_) kept_.clear();
    std::set<Index> missing;
    auto ranked = ranking_.begin();
    for (Index i = 0; i < kAhead && ranked != ranking_.end(); ++i, ++ranked) {
      const Activation& peak = peaks_[ranked->second - first_cell_];
      layout_.for_each_cell(signal_, reach_of({peak.y, peak.x, 1, 1}, filters_.shape()),
                            [&](Index near) {
                              if (!kept_.contains(near)) missing.insert(near);
                            });
    }
    correlate(std::vector(missing.begin(), missing.end()), true);
  }

  void correlate(const std::vector<Index>& cells, bool keeps) {
    std::vector<Array<double>> blocks(keeps ? cells.size() : 0);
    std::vector<Activation> peaks(cells.size());
    team_.for_ranges(length(cells), 4, [&](Index begin, Index end, int /*thread*/) {
      Patch patch;
      Correlations<double> found;
      for (Index i = begin; i < end; ++i) {
        const Box box = layout_.positions_of(cells[i]);
        recordings_.read_residual(signal_, box, filters_, codes_, patch);
        filters_.correlator().apply(patch, box, found);
        Array<double> block(filters_.n_atoms() * box.size());
        for (Index row = 0; row < filters_.n_atoms() * box.height; ++row) {
          std::copy_n(found.maps[row / box.height] + row % box.height * found.stride, box.width,
                      &block[row * box.width]);
        }
        scale(block.data(), found.scale, block.size());
        has_mask_[cells[i] - first_cell_] = static_cast<char>(patch.has_mask());
        if (patch.has_mask()) normalize_scores(patch, box, found, block);
        peaks[i] = peak_of(block, box);
        if (keeps) blocks[i] = std::move(block);
      }
    });
    for (Index i = 0; i < length(cells); ++i) {
      rank(cells[i], peaks[i]);
      if (keeps) kept_[cells[i]] = std::move(blocks[i]);
    }
  }

  /// Multiplies each correlation in `block` by its atom's gain. It overwrites the patch's values.
  void normalize_scores(Patch& patch, const Box& box, Correlations<double>& scratch,
                        Array<double>& block) const {
    std::copy_n(patch.mask(), patch.size(), patch.data());
    squares_.apply(patch, box, scratch);
    for (Index row = 0; row < filters_.n_atoms() * box.height; ++row) {
      const double* squared_norms =
          scratch.maps[row / box.height] + row % box.height * scratch.stride;
      for (Index x = 0; x < box.width; ++x)
        block[row * box.width + x] *= get_gain(squared_norms[x] * scratch.scale);
    }
  }

  void subtract(const Activation& picked, const Box& reach, Index cell) {
    const Box box = layout_.positions_of(cell);
    const Box near = reach.within(box);
    const LagShape& shape = filters_.lag_shape();
    Array<double>& block = kept_[cell];
    for (Index k = 0; k < filters_.n_atoms(); ++k) {
      for (Index y = near.y; y < near.y + near.height; ++y) {
        const double* overlaps = filters_.overlaps(picked.atom) + k * shape.lags.size() +
                                 shape.offset(y - picked.y, near.x - picked.x);
        double* out = &block[(k * box.height + y - box.y) * box.width + near.x - box.x];
        for (Index x = 0; x < near.width; ++x) out[x] -= picked.value * overlaps[x];
      }
    }
    rank(cell, peak_of(block, box));
  }

  static Activation peak_of(const Array<double>& block, const Box& box) {
    const Index at =
        arg_max<double>(block.size(), [&](Index i) { return magnitude(load(&block[i])); }).index;
    return {static_cast<Atom>(at / box.size()),
            static_cast<std::int32_t>(box.y + at % box.size() / box.width), box.x + at % box.width,
            block[at]};
  }

  void rank(Index cell, const Activation& peak) {
    ranking_.erase({-std::abs(std::exchange(peaks_[cell - first_cell_], peak).value), cell});
    ranking_.emplace(-std::abs(peak.value), cell);
  }

  const Recordings& recordings_;
  const Layout& layout_;
  const Filters& filters_;
  /// Of the squared atoms. Its correlations with a mask are the observed parts' squared norms.
  const Correlator<double>& squares_;
  Index signal_;
  Index first_cell_;
  CodeCells& codes_;
  Team& team_;
  /// Each cell's largest correlation.
  std::vector<Activation> peaks_;
  /// For each cell, whether its atoms cover an unobserved sample.
  std::vector<char> has_mask_;
  /// Pairs of a score, negated, and its cell.
  std::set<std::pair<double, Index>> ranking_;
  /// Some cells' correlations, atom by atom.
  std::unordered_map<Index, Array<double>> kept_;
  Index most_kept_;
};

}  // namespace

std::vector<Status> pursue(const Recordings& recordings, const Filters& filters, const Mp& options,
                           CodeCells& codes, Team& team) {
  std::vector<Status> statuses(recordings.layout().n_signals());
  Matrix<double> squared_atoms = filters.unit().rows().copy();
  for (Index k = 0; k < squared_atoms.rows(); ++k)
    multiply(squared_atoms[k], squared_atoms[k], squared_atoms.cols());
  const Correlator<double> squares(squared_atoms, filters.shape());
  team.for_each(length(statuses), [&](Index signal, int /*thread*/) {
    statuses[signal] = Pursuit(recordings, filters, squares, signal, codes, team).run(options);
  });
  return statuses;
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
