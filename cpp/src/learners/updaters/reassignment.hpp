#pragma once

#include "batch/block_codes.hpp"
#include "coders/coders.hpp"
#include "linalg/precision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Each signal's nearest centroid, from one iteration of k-means to the next.
///
/// No centroid that stood still is nearer to a signal than its old one was. So most signals need
/// only be compared with the centroids that moved, which late in a fit are few.
template <class T>
class Reassignment {
 public:
  /// Before each pass over the same signals.
  void start_pass(const Atoms<T>& atoms, Index n_signals) {
    earlier_ = std::exchange(present_, atoms.given().copy());
    labels_.resize(n_signals);
    moved_atoms_.reset();
    if (earlier_.rows() == 0) return;

    moved_.clear();
    for (Atom j = 0; j < present_.rows(); ++j) {
      if (has_moved(j)) moved_.push_back(j);
    }
    if (moved_.empty()) moved_.push_back(0);  // as a dictionary cannot be empty
    if (3 * length(moved_) > 2 * present_.rows()) return;
    Matrix<T> rows(length(moved_), present_.cols());
    for (Index i = 0; i < rows.rows(); ++i) std::copy_n(present_[moved_[i]], rows.cols(), rows[i]);
    moved_atoms_ = std::make_unique<Atoms<T>>(std::move(rows));
  }

  /// What Vq would give for the job, whose signals are the pass's from `first` on.
  Codes<T> code(const Job<T>& job, Index first) {
    Atom* const labels = &labels_[first];
    std::vector<Index> rows(job.signals.rows());
    std::iota(rows.begin(), rows.end(), 0);
    if (moved_atoms_) rows = relabel_by_moved(job, labels);
    const Codes<T> found = nearest(job, job.atoms, rows);
    for (Index i = 0; i < length(rows); ++i) labels[rows[i]] = found.indices[i];

    BlockCodes<T> codes;
    for (Index i = 0; i < job.signals.rows(); ++i)
      codes.append({labels + i, 1}, [](Index) { return 1; }, Status::Solved);
    return codes.as_result(present_.rows());
  }

 private:
  static constexpr Index kRowsATask = 256;

  [[nodiscard]] bool has_moved(Atom atom) const {
    return !std::equal(present_[atom], present_[atom] + present_.cols(), earlier_[atom]);
  }

  static Codes<T> nearest(const Job<T>& job, const Atoms<T>& atoms, std::span<const Index> rows) {
    const MatrixView<T> signals([&](Index i, T* out) { job.signals.read(rows[i], out); },
                                rows.size(), job.signals.cols());
    return SPARSECODE_LEVEL::code(Job<T>{signals, atoms, job.restrictions, job.team}, Vq{});
  }

  /// Whether one point is nearer to the signal than another, by more than rounding.
  [[nodiscard]] bool is_nearer(const T* signal, const T* one, const T* other) const {
    const Index size = present_.cols();
    const T margin = 8 * product_rounding<T>(size);
    return squared_distance(signal, one, size) * (1 + margin) + 1 / kHuge<T> <
           squared_distance(signal, other, size);
  }

  /// Returns the rows that it leaves in doubt.
  std::vector<Index> relabel_by_moved(const Job<T>& job, Atom* labels) const {
    std::vector<Index> rows(job.signals.rows());
    std::iota(rows.begin(), rows.end(), 0);
    const Codes<T> found = nearest(job, *moved_atoms_, rows);
    job.team.for_ranges(length(rows), kRowsATask, [&](Index first, Index last, int) {
      Array<T> signal(present_.cols());
      for (Index i = first; i < last; ++i) {
        job.signals.read(i, signal.data());
        const Atom old = labels[i];
        const Atom rival = moved_[found.indices[i]];
        if (is_nearer(signal.data(), present_[rival], earlier_[old])) {
          labels[i] = rival;
        } else if (has_moved(old) || !is_nearer(signal.data(), present_[old], present_[rival])) {
          continue;
        }
        rows[i] = -1;
      }
    });
    std::erase(rows, -1);
    return rows;
  }

  Matrix<T> earlier_;
  Matrix<T> present_;
  std::vector<Atom> labels_;
  std::vector<Atom> moved_;
  /// Null where so many have moved that to search them first would cost more than it saves.
  std::unique_ptr<Atoms<T>> moved_atoms_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
