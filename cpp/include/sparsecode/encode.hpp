// Coding signals over a dictionary. Signals and atoms are rows; T is float or double.
#pragma once

#include <memory>
#include <span>
#include <type_traits>

#include "sparsecode/coders.hpp"
#include "sparsecode/core.hpp"

namespace sparsecode {

enum class Status : std::uint8_t {
  Solved,
  /// The caller's `max_iter` ended the solve.
  IterationLimit,
  /// No code meets basis pursuit's error bound. This one has the least error.
  Infeasible,
  /// The atoms are too ill-conditioned for a code in this precision to be proved optimal. This one
  /// is no worse than the zero code.
  Unverified,
  /// ADMM's steps fell below `tol`, as the caller asked. That does not prove the code optimal.
  Approximate,
};

/// How many codes had each Status.
using StatusCounts = std::array<Index, static_cast<std::size_t>(Status::Approximate) + 1>;

inline void count(StatusCounts& counts, Status status) {
  ++counts.at(static_cast<std::size_t>(status));
}

SPARSECODE_API StatusCounts count_statuses(std::span<const Status> statuses);

/// Says in words how many were not solved, and why. It is empty if all were Solved or Approximate.
SPARSECODE_API std::string describe_shortfalls(const StatusCounts& counts);

/// One code a signal, in compressed sparse rows with sorted indices and no stored zeros.
template <class T>
struct Codes {
  Index n_atoms = 0;
  Buffer<Index> indptr;
  Buffer<std::int32_t> indices;
  Buffer<T> values;
  Buffer<Status> status;
  /// How many signals the first, fast solve could not vouch for, and were solved again.
  Index n_careful = 0;

  [[nodiscard]] Index n_samples() const { return static_cast<Index>(status.size()); }
};

namespace detail {
struct Prepared;
}

/// A copy of some atoms, which keeps what coders work out from them, such as the Gram matrix.
/// Copies share that state, and any number of threads may use one at once.
template <class T>
class SPARSECODE_API Dictionary {
 public:
  explicit Dictionary(const MatrixView<T>& atoms);

  [[nodiscard]] Index n_atoms() const { return n_atoms_; }
  [[nodiscard]] Index n_features() const { return n_features_; }
  [[nodiscard]] const detail::Prepared& prepared() const { return *prepared_; }

 private:
  Index n_atoms_;
  Index n_features_;
  std::shared_ptr<const detail::Prepared> prepared_;
};

/// What each signal may use.
struct Restrictions {
  /// True where a value of the signals is known. For pursuits, NNLS and the Lassos.
  MatrixView<bool> observed = {};
  /// For each signal, one atom that it must leave out. For pursuits, the Lasso, LLC and VQ.
  std::span<const std::int32_t> excluded = {};
  /// For each signal, a row of the only atoms that it may use. It excludes the two above.
  MatrixView<std::int32_t> candidates = {};
  /// Adds one unit atom for each feature after the others, to take up gross errors. It excludes a
  /// mask. The pursuits and the Lasso never store these atoms.
  bool identity_block = false;
  /// One label for each signal. Those with one label share their atoms: Omp and LsOmp pick them for
  /// the whole set, and the Lasso's penalty is on the norm of each atom's coefficients in it. It
  /// excludes `excluded` and `candidates`.
  std::span<const std::int32_t> joint = {};
};

/// Codes such that signals ≈ codes · atoms.
template <class T>
SPARSECODE_API Codes<T> encode(const std::type_identity_t<MatrixView<T>>& signals,
                               const Dictionary<T>& dictionary, const Coder& coder,
                               const Restrictions& restrictions = {},
                               const Execution& execution = {});

/// The same codes, zeros and all, written straight into a row-major array that does not overlap the
/// signals. Returns each signal's status.
template <class T>
SPARSECODE_API Buffer<Status> encode_dense(const std::type_identity_t<MatrixView<T>>& signals,
                                           const Dictionary<T>& dictionary, const Coder& coder,
                                           std::type_identity_t<std::span<T>> codes,
                                           const Restrictions& restrictions = {},
                                           const Execution& execution = {});

}  // namespace sparsecode
