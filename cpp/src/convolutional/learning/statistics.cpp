#include "convolutional/learning/statistics.hpp"

#include "coders/coders.hpp"
#include "convolutional/coding/coders.hpp"
#include "convolutional/convolutional.hpp"
#include "learners/traits.hpp"

namespace sparsecode::SPARSECODE_LEVEL::shifts {
namespace {

class Statistics {
 public:
  Statistics(const Recordings& recordings, const Filters& filters, const CodeCells& codes,
             const Coder& coder)
      : recordings_(recordings),
        layout_(recordings.layout()),
        filters_(filters),
        codes_(codes),
        objective_(objective_of(coder)),
        errors_(layout_.n_cells()) {}

  Sums sum(Team& team) {
    // The parts depend on the data alone, so the sums do not depend on the threads.
    constexpr Index kParts = 16;
    std::vector<Sums> parts(std::min(kParts, layout_.n_cells()));
    team.for_each(length(parts), [&](Index part, int /*thread*/) {
      Patch patch;
      parts[part].signal_products.resize(filters_.n_atoms() * with_margins(layout_.atom()).size());
      for (Index cell = part * layout_.n_cells() / length(parts);
           cell < (part + 1) * layout_.n_cells() / length(parts); ++cell)
        add_residual(cell, patch, parts[part]);
    });
    Sums sums;
    for (const Sums& part : parts) sums.add(part, filters_.n_atoms());
    const Index row_size = filters_.n_atoms() * filters_.lag_shape().lags.size();
    sums.code_products.resize(filters_.n_atoms() * row_size);
    team.for_each(filters_.n_atoms(), [&](Index atom, int /*thread*/) {
      add_pairs(atom, &sums.code_products[atom * row_size]);
    });
    add_candidates(sums);
    return sums;
  }

 private:
  void add_residual(Index cell, Patch& patch, Sums& sums) {
    checkpoint();
    const Index signal = layout_.signal_of(cell);
    const double scale = recordings_.scale(signal);
    const Box box = layout_.positions_of(cell);
    const Box shifts = nearby_shifts(layout_.atom());
    recordings_.read_residual(signal, box.grown(-shifts.y, -shifts.x), filters_, codes_, patch);

    // Each sample is counted by the cell of its position, or past the last, by the last cell.
    const Box all = layout_.positions();
    const Box covered = covered_by(box, layout_.atom());
    const Shape own{layout_.atom().n_channels,
                    box.y + box.height < all.height ? box.height : covered.height,
                    box.x + box.width < all.width ? box.width : covered.width};
    Patch::for_each_row(patch, own, box.y, box.x, [&](const double* values, Index /*first*/) {
      errors_[cell] += std::inner_product(values, values + own.width, values, 0.0) * scale * scale;
    });
    sums.objective += errors_[cell] / 2;

    const Shape wide = with_margins(layout_.atom());
    for (const auto& [atom, y, x, value] : codes_[cell]) {
      const double coefficient = value * scale;
      if (objective_.penalty)
        sums.objective +=
            objective_.penalty({{&atom, 1}, {&coefficient, 1}, filters_.n_atoms(), nullptr});
      Patch::for_each_row(
          patch, wide, y + shifts.y, x + shifts.x,
          [&, out = &sums.signal_products[atom * wide.size()]](const double* values, Index first) {
            for (Index i = 0; i < wide.width; ++i)
              out[first + i] += coefficient * scale * values[i];
          });
    }
    sums.n_nonzero += length(codes_[cell]);
  }

  void add_pairs(Index atom, double* products) const {
    const LagShape& shape = filters_.lag_shape();
    for (Index cell = 0; cell < layout_.n_cells(); ++cell) {
      check_cancellation_at_row(cell, length(codes_[cell]));
      for (const Activation& own : codes_[cell]) {
        if (own.atom != atom) continue;
        const Index signal = layout_.signal_of(cell);
        const double factor = own.value * recordings_.scale(signal) * recordings_.scale(signal);
        const Box reach = reach_of({own.y, own.x, 1, 1}, layout_.atom());
        layout_.for_each_cell(signal, reach, [&](Index near) {
          for (const auto& [other, y, x, value] : codes_[near]) {
            if (reach.contains(y, x))
              products[other * shape.lags.size() + shape.offset(y - own.y, x - own.x)] +=
                  factor * value;
          }
        });
      }
    }
  }

  /// The residual's loudest windows, in the cells that are fitted worst.
  void add_candidates(Sums& sums) const {
    std::vector<Index> cells(errors_.size());
    std::iota(cells.begin(), cells.end(), 0);
    const Index count = std::min(n_candidates(filters_.n_atoms()), length(cells));
    std::ranges::partial_sort(cells, cells.begin() + count, {},
                              [&](Index cell) { return std::pair(-errors_[cell], cell); });
    const Index size = layout_.atom().size();
    sums.candidates.resize(count * size);
    Patch patch;
    for (Index i = 0; i < count; ++i) {
      const Index signal = layout_.signal_of(cells[i]);
      recordings_.read_residual(signal, layout_.positions_of(cells[i]), filters_, codes_, patch);
      read_loudest_window(patch, layout_.positions_of(cells[i]), layout_.atom(),
                          &sums.candidates[i * size]);
      for (double& value : std::span(sums.candidates).subspan(i * size, size))
        value *= recordings_.scale(signal);
      sums.candidate_errors.push_back(errors_[cells[i]]);
    }
  }

  const Recordings& recordings_;
  const Layout& layout_;
  const Filters& filters_;
  const CodeCells& codes_;
  Objective objective_;
  /// Each cell's squared error.
  std::vector<double> errors_;
};

}  // namespace

Sums code_and_sum(const Recordings& recordings, const Matrix<double>& atoms, const Coder& coder,
                  CodeCells& codes, Team& team) {
  // The atoms are about to move, so one solve of each window mostly does. The objective's excess is
  // about the square of the errors that are left, as shares of alpha.
  constexpr Accuracy kRough = {.tolerance = {.conditions = 1, .objective = 1e-3}, .slack = 300};
  const Filters filters(atoms, recordings.layout().atom(), team);
  const std::vector<Status> statuses = code_shifts(recordings, filters, coder, kRough, codes, team);
  Sums sums = Statistics(recordings, filters, codes, coder).sum(team);
  sums.outcomes = count_statuses(statuses);
  for (Index signal = 0; signal < length(statuses); ++signal)
    sums.squared_norm += std::pow(recordings.norm(signal) * recordings.scale(signal), 2);
  if (std::isinf(sums.squared_norm))
    reject("X is too large for its squares to fit in float64; rescale it");
  return sums;
}

Sums summarise(const Stack& signals, const Stack& atoms, const Coder& coder, Team& team) {
  check_shift_coder(coder, atoms.n_items);
  CodeCells codes;
  const UnitAtoms<double> unit(read_atoms(atoms));
  return code_and_sum(Recordings(signals, atoms.shape, team), unit.rows(), coder, codes, team);
}

}  // namespace sparsecode::SPARSECODE_LEVEL::shifts
