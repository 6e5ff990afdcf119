#include "learners/steps.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

constexpr Index kGramRowsATask = 64;
constexpr double kIdentical = 1 - 1e-6;

/// Atoms more alike than this are duplicates, if merging them also costs next to nothing.
constexpr double kAlike = 0.99;
/// That is this share of the error that falls to one atom.
constexpr double kNegligibleShare = 0.1;

/// Each atom's largest coherence with one that is used more, or as much and comes earlier.
template <class T>
std::vector<double> coherence_with_betters(const UnitAtoms<T>& unit, std::span<const double> usage,
                                           double limit, Team& team) {
  const PackedRows<T>& packed = unit.packed();
  const Index block = round_up(kGramRowsATask, PackedRows<T>::panel());
  // A maximum does not depend on how the pairs are shared out.
  std::vector coherences(team.size(), std::vector<double>());
  team.for_ranges(unit.n_atoms(), block, [&](Index first, Index last, int thread) {
    std::vector<double>& coherence = coherences[thread];
    coherence.resize(unit.n_atoms());
    Matrix<T> gram(last - first, packed.width(), typename Matrix<T>::Uncleared{});
    Array<T> scratch;
    packed.multiply(unit.rows()[first], unit.rows().stride(), last - first, gram[0], gram.stride(),
                    scratch, first);
    for (Index j = first; j < last; ++j) {
      const T* row = gram[j - first] + first;
      const auto is_alike = [=](Index at) {
        return magnitude(load(row + at)) > static_cast<T>(limit);
      };
      for_each_where<T>(unit.n_atoms() - first, is_alike, [&](Index at) {
        const Index other = first + at;
        if (other <= j) return;
        double& lesser = coherence[usage[other] > usage[j] ? j : other];
        lesser = std::max<double>(lesser, std::abs(row[at]));
      });
    }
  });
  std::vector<double> largest(unit.n_atoms());
  for (const std::vector<double>& coherence : coherences)
    std::ranges::transform(coherence, largest, largest.begin(), larger<double>);
  return largest;
}

/// What an atom explains that its nearest better could not: the squared error that dropping it
/// adds.
double worth_of(double usage, double coherence) {
  return usage * std::max(1 - coherence * coherence, 0.0);
}

std::vector<bool> weakest(std::span<const double> usage, std::span<const double> coherence) {
  constexpr double kShareOfMedian = 0.4;
  constexpr Index kAtomsForEachOne = 128;
  std::vector<std::pair<double, Index>> worth;
  worth.reserve(usage.size());
  for (Index j = 0; j < length(usage); ++j) worth.emplace_back(worth_of(usage[j], coherence[j]), j);
  std::ranges::sort(worth);
  std::vector<bool> is_weak(usage.size());
  for (Index rank = 0; rank <= length(usage) / kAtomsForEachOne; ++rank) {
    is_weak[worth[rank].second] =
        worth[rank].first < kShareOfMedian * worth[worth.size() / 2].first;
  }
  return is_weak;
}

template <class T>
bool repeats_any(const T* candidate, const Matrix<T>& atoms, double limit, bool are_points) {
  const Index size = atoms.cols();
  for (Index j = 0; j < atoms.rows(); ++j) {
    check_cancellation_at_row(j, size);
    if (are_points ? std::equal(candidate, candidate + size, atoms[j])
                   : std::abs(dot(candidate, atoms[j], size)) > limit)
      return true;
  }
  return false;
}

}  // namespace

template <class T>
std::vector<Index> replace_useless(Matrix<T>& atoms, std::span<const double> usage,
                                   const Sums& sums, const Updater<T>& updater, bool also_weak,
                                   std::mt19937_64& random, Team& team) {
  const Index size = atoms.cols();
  const bool are_points = updater.traits().atoms_are_points;
  // Of equal centroids only the first is ever nearest, so the rest count as unused.
  const std::vector<double> coherence =
      are_points
          ? std::vector<double>(atoms.rows())
          : coherence_with_betters(UnitAtoms<T>(atoms), usage, also_weak ? 0.5 : kAlike, team);
  const std::vector<bool> is_weak =
      also_weak ? weakest(usage, coherence) : std::vector<bool>(atoms.rows());

  Array<T> candidate(size);
  Index n_tried = 0;
  const auto find_candidate = [&] {
    while (n_tried < length(sums.candidate_errors)) {
      checkpoint();
      const double error = sums.candidate_errors[n_tried];
      std::copy_n(&sums.candidates[n_tried++ * size], size, candidate.data());
      // It must take up more of its signal's error than an atom that is there, or was just placed.
      const double norm = are_points ? 1 : normalize(candidate.data(), size);
      const double limit = std::sqrt(std::max(1 - kNegligibleShare * error / norm / norm, 0.0));
      updater.constrain_or_draw(candidate.data(), size, random);
      if (!repeats_any(candidate.data(), atoms, std::min(limit, kIdentical), are_points))
        return true;
    }
    return false;
  };

  // A learner whose objective never rises may give up nothing but rounding.
  const double share = updater.is_monotone() ? kEpsilon<T> : kNegligibleShare;
  const double negligible = share * 2 * sums.objective / static_cast<double>(atoms.rows());
  std::vector<Index> replaced;
  bool has_placed_any = false;
  for (Index j = 0; j < atoms.rows(); ++j) {
    const bool is_duplicate =
        coherence[j] > kAlike && worth_of(usage[j], coherence[j]) <= negligible;
    if (usage[j] > 0 && !is_duplicate && !is_weak[j]) continue;
    if (find_candidate()) {
      has_placed_any = true;
    } else {
      // Noise makes a poor atom, so a copy waits while there are badly fitted signals to come.
      if (!is_duplicate || coherence[j] <= kIdentical || has_placed_any) continue;
      candidate.fill(0);
      updater.constrain_or_draw(candidate.data(), size, random);
    }
    std::copy_n(candidate.data(), size, atoms[j]);
    replaced.push_back(j);
  }
  return replaced;
}

template std::vector<Index> replace_useless(Matrix<float>&, std::span<const double>, const Sums&,
                                            const Updater<float>&, bool, std::mt19937_64&, Team&);
template std::vector<Index> replace_useless(Matrix<double>&, std::span<const double>, const Sums&,
                                            const Updater<double>&, bool, std::mt19937_64&, Team&);

}  // namespace sparsecode::SPARSECODE_LEVEL
