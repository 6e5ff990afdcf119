#pragma once

#include "batch/closeness_screen.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// A block of signals and their distances to all atoms.
///
/// One product gives every closeness, x·d − ½‖d‖², with a known rounding error. Wherever that
/// error could change an answer, the distance is measured again, by differences in double. To find
/// the nearest among many atoms, a ClosenessScreen stands in for that product.
template <class T>
class DistanceBlock {
 public:
  /// `n_neighbors` is how many nearest() finds, or zero if it is not needed.
  DistanceBlock(const Job<T>& job, Index n_neighbors);

  void fetch(Index begin, Index end);

  /// The nearest atoms, in ascending order of index. Ties go to the lowest.
  Support nearest(Index row);
  /// Writes the distance to each atom, in the caller's units.
  void distances(Index row, double* out);
  /// Writes atom − signal, times a power of two that is the same for all atoms.
  void difference(Index row, Atom atom, double* out) const;
  /// That power of two.
  [[nodiscard]] double difference_scale(Index row) const {
    return difference_scales_[row - begin_];
  }

 private:
  struct Candidate {
    /// Or any measure that grows with it.
    double distance;
    Atom atom;
    auto operator<=>(const Candidate&) const = default;
  };

  T* products_of(Index row);
  void list_by_products(Index row);
  void list_by_screen(Index row);
  void measure_listed(Index row);
  void keep_nearest(Index row);
  [[nodiscard]] bool overflows(Index row) const {
    return !(squared_norms_[row - begin_] < kHuge<T>);
  }
  [[nodiscard]] T error_bound(T squared_norm, T closeness) const;
  double squared_difference(Index row, Atom atom);

  const Job<T>& job_;
  const CentredAtoms<T>& atoms_;
  Index n_atoms_;
  Index n_features_;
  Index n_neighbors_;
  T rounding_;
  Index begin_ = 0;
  Index end_ = 0;
  bool has_products_ = false;
  Matrix<T> given_;
  Matrix<T> centred_;
  Matrix<T> products_;
  std::vector<T> squared_norms_;
  std::vector<double> difference_scales_;
  Array<T> scratch_;
  Array<T> maxima_;
  Array<float> highest_bounds_;
  std::unique_ptr<ClosenessScreen<T>> screen_;
  std::vector<T> measured_;
  Array<double> difference_;
  std::vector<Candidate> candidates_;
  std::vector<Atom> nearest_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
