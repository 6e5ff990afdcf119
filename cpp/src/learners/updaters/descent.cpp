#include "learners/updaters/descent.hpp"

#include "linalg/product.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kAtomsABlock = 128;
constexpr Index kStepsATask = 64;
/// Bounds the time between checks for cancellation.
constexpr Index kMaxMultiplicationsPerTask = Index{1} << 30;

/// Subtracts a combination of rows, without reading those whose weight is zero.
template <class T>
class Combiner {
 public:
  template <class Start>
  void subtract(Start start, const T* weights, Index count, const Matrix<T>& rows, T* out) {
    rows_.resize(count);
    weights_.resize(count);
    Index n_kept = 0;
    for (Index i = 0; i < count; ++i) {
      rows_[n_kept] = rows[i];
      weights_[n_kept] = weights[i];
      n_kept += static_cast<Index>(weights[i] != 0);
    }
    subtract_rows(rows.cols(), start, n_kept, weights_.data(), listed(rows_.data()), into(out));
  }

 private:
  std::vector<const T*> rows_;
  std::vector<T> weights_;
};

/// subtract_product, where most pairs of atoms may never have met in a code.
template <class T>
void subtract_coupled(const Matrix<T>& couplings, const Matrix<T>& atoms, Index first, Index last,
                      Matrix<T>& steps) {
  constexpr Index kDenseShare = 6;
  const Index n_atoms = atoms.rows();
  Index n_nonzero = 0;
  for (Index i = first; i < last; ++i)
    n_nonzero += n_atoms - std::count(couplings[i], couplings[i] + n_atoms, T{0});
  if (n_nonzero * kDenseShare > (last - first) * n_atoms)
    return subtract_product(couplings, atoms, first, last, steps);
  Combiner<T> combiner;
  for (Index i = first; i < last; ++i)
    combiner.subtract(from(steps[i]), couplings[i], n_atoms, atoms, steps[i]);
}

/// One step for each atom, on some of the features. Returns the squared move.
template <class T>
[[gnu::flatten]] T sweep_slice(Matrix<T>& atoms, const Matrix<T>& targets, Index width,
                               const Matrix<T>& couplings, bool is_positive) {
  if (atoms.rows() > 64) checkpoint();
  const Vec<T> floor = splat(is_positive ? 0 : -kHuge<T>);
  Vec<T> moves = {};
  for (Index j = 0; j < atoms.rows(); ++j) {
    subtract_rows(width, from(targets[j]), atoms.rows(), couplings[j], rows_of(atoms),
                  [&, atom = atoms[j]](Index at, Vec<T> step) {
                    const Vec<T> old = load(atom + at);
                    const Vec<T> value = larger(old + step, floor);
                    store(atom + at, value);
                    moves += (value - old) * (value - old);
                  });
  }
  return lane_sum(moves);
}

}  // namespace

// With A = CᵀC and B = CᵀX, the best atom j, the others held, is the projection of
// d_j + (B_j − A_j·D)/A_jj. One product gives that step for a block of atoms, and each is then
// corrected for the moves of those before it.
template <class T>
void update_by_descent(Matrix<T>& atoms, const Sums& sums, Constraint constraint, int max_sweeps,
                       std::span<const double> dampings, Team& team) {
  const Index n_atoms = atoms.rows();
  const Index size = atoms.cols();
  Matrix<T> couplings(std::min(kAtomsABlock, n_atoms), n_atoms);
  Matrix<T> steps(couplings.rows(), size);
  Array<T> moved(size);
  Combiner<T> combiner;
  const Index steps_per_task =
      std::clamp<Index>(kMaxMultiplicationsPerTask / (n_atoms * size), 1, kStepsATask);
  for (int sweep = 0; sweep < max_sweeps; ++sweep) {
    T largest_move = 0;
    for (Index begin = 0; begin < n_atoms; begin += kAtomsABlock) {
      const Index count = std::min(kAtomsABlock, n_atoms - begin);
      team.for_ranges(count, steps_per_task, [&](Index first, Index last, int) {
        for (Index i = first; i < last; ++i) {
          const double* products = &sums.code_products[(begin + i) * n_atoms];
          const double damping = dampings.empty() ? 0 : dampings[begin + i];
          const double inverse = products[begin + i] > 0 ? 1 / (products[begin + i] + damping) : 0;
          const auto divided = [inverse](double value) { return static_cast<T>(value * inverse); };
          std::transform(products, products + n_atoms, couplings[i], divided);
          const double* targets = &sums.signal_products[(begin + i) * size];
          std::transform(targets, targets + size, steps[i], divided);
        }
        subtract_coupled(couplings, atoms, first, last, steps);
      });

      for (Index i = 0; i < count; ++i) {
        check_cancellation_at_row(i, size);
        T* atom = atoms[begin + i];
        const auto start = [&](Index at) { return load(atom + at) + load(steps[i] + at); };
        combiner.subtract(start, couplings[i] + begin, i, steps, moved.data());
        if (!project(moved.data(), size, constraint)) std::copy_n(atom, size, moved.data());
        for_each_vector<T>(
            size, [&](Index at) { store(steps[i] + at, load(&moved[at]) - load(atom + at)); });
        std::copy_n(moved.data(), size, atom);
        largest_move = std::max(largest_move, squared_norm(steps[i], size));
      }
      checkpoint();
    }
    if (largest_move < kEpsilon<T>) return;
  }
}

template <class T>
void update_at_any_norm(Matrix<T>& atoms, const Sums& sums, bool is_positive, Team& team) {
  constexpr int kMaxSweeps = 40;
  // Of the first sweep's squared move. The next codes will ask for more than is then left.
  constexpr T kLastShare = 1e-3F;
  constexpr Index kSlice = 8 * kLanes<T>;
  const Index n_atoms = atoms.rows();
  const Index size = atoms.cols();
  std::vector<double> inverses(n_atoms);
  Matrix<T> couplings(n_atoms, n_atoms);
  for (Index j = 0; j < n_atoms; ++j) {
    check_cancellation_at_row(j, n_atoms);
    const double* products = &sums.code_products[j * n_atoms];
    inverses[j] = products[j] > 0 ? 1 / products[j] : 0;
    for (Index k = 0; k < n_atoms; ++k) couplings[j][k] = static_cast<T>(products[k] * inverses[j]);
  }

  Matrix<T> updated = atoms.copy();
  team.for_ranges(size, 4 * kSlice, [&](Index begin, Index end, int) {
    Matrix<T> slice(n_atoms, kSlice);
    Matrix<T> targets(n_atoms, kSlice);
    for (Index first = begin; first < end; first += kSlice) {
      const Index width = std::min(kSlice, end - first);
      for (Index j = 0; j < n_atoms; ++j) {
        std::copy_n(updated[j] + first, padded<T>(width), slice[j]);
        clear_padding(targets[j], width);
        for (Index f = 0; f < width; ++f)
          targets[j][f] = static_cast<T>(sums.signal_products[j * size + first + f] * inverses[j]);
      }
      const T first_move = sweep_slice(slice, targets, width, couplings, is_positive);
      for (int sweep = 1; sweep < kMaxSweeps; ++sweep) {
        if (!(sweep_slice(slice, targets, width, couplings, is_positive) > kLastShare * first_move))
          break;
      }
      for (Index j = 0; j < n_atoms; ++j) std::copy_n(slice[j], width, updated[j] + first);
    }
  });
  for (Index j = 0; j < n_atoms; ++j) {
    if (project(updated[j], size, Constraint::Sphere)) std::copy_n(updated[j], size, atoms[j]);
  }
}

template void update_at_any_norm(Matrix<float>&, const Sums&, bool, Team&);
template void update_at_any_norm(Matrix<double>&, const Sums&, bool, Team&);
template void update_by_descent(Matrix<float>&, const Sums&, Constraint, int,
                                std::span<const double>, Team&);
template void update_by_descent(Matrix<double>&, const Sums&, Constraint, int,
                                std::span<const double>, Team&);

}  // namespace sparsecode::SPARSECODE_LEVEL
