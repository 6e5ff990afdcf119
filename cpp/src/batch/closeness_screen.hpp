#pragma once

#include "batch/job.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

enum class Closeness : std::uint8_t {
  /// x·d − ½‖d‖².
  ToPoint,
  /// |x·d|, for a unit atom.
  ToLine,
};

/// Upper bounds on a block's closenesses to all atoms, from a product in bytes. Only the few atoms
/// that they leave in doubt need measuring.
///
/// It never changes an answer, so it may be used or not as it proves to pay.
template <class T, Closeness kKind = Closeness::ToPoint>
class ClosenessScreen {
 public:
  /// Points need their `half_squares`.
  ClosenessScreen(const PackedBytes& atoms, const Job<T>& job, const T* half_squares = nullptr)
      : atoms_(atoms),
        n_atoms_(job.atoms.n_atoms()),
        block_(job.block_size(), job.atoms.n_features()),
        half_squares_(n_atoms_, kHuge<float>),
        bounds_(n_atoms_) {
    // A little less, for float's rounding of the bounds.
    constexpr T kShare = 1 - 8 * kEpsilon<float>;
    for (Index j = 0; j < n_atoms_; ++j)
      half_squares_[j] = half_squares != nullptr ? static_cast<float>(half_squares[j] * kShare) : 0;
  }

  /// Whether the product is large enough to repay rounding both sides, and measuring some atoms.
  static bool suits(const Job<T>& job, Index n_neighbors) {
    return kHasIntegerVectors && job.signals.rows() >= 256 && job.atoms.n_features() >= 32 &&
           job.atoms.n_atoms() >= 192 + 64 * n_neighbors;
  }

  /// The rows must have been centred if the atoms were.
  void fetch(const Matrix<T>& rows, std::span<const T> squared_norms) {
    const auto fits_float = [](T squared_norm) { return squared_norm < kHuge<float>; };
    n_blocks_to_rest_ = std::max(n_blocks_to_rest_ - 1, 0);
    const bool is_used = n_blocks_to_rest_ == 0 && std::ranges::all_of(squared_norms, fits_float);
    allowance_ = is_used ? length(squared_norms) * n_atoms_ / kAtomsForOneMeasured : 0;
    if (!is_used) return;
    for (Index i = 0; i < length(squared_norms); ++i) block_.set(i, rows[i]);
    atoms_.multiply(block_, length(squared_norms), products_);
  }

  [[nodiscard]] bool is_ready() const { return allowance_ > 0; }

  /// Works out bounds() for one row of the block, and returns the highest. An excluded atom has no
  /// score.
  [[gnu::flatten]] Best<float> find_bounds(Index i, Atom excluded) {
    const float kept = excluded >= 0 ? std::exchange(half_squares_[excluded], kHuge<float>) : 0;
    const auto bound = [products = atoms_.template upper_bounds<kKind == Closeness::ToLine>(
                            block_.rounding(i), products_[i]),
                        out = bounds_.data(), halves = half_squares_.data()](Index at) {
      const Vec<float> own = products(at) - load(halves + at);
      store(out + at, own);
      return own;
    };
    const Best<float> highest = arg_max<float>(n_atoms_, bound);
    if (excluded >= 0) half_squares_[excluded] = kept;
    return highest;
  }

  [[nodiscard]] const float* bounds() const { return bounds_.data(); }
  /// Replaces a list of atoms that have been measured by the others whose bounds reach `least`.
  void list_reaching(T least, std::vector<Atom>& measured) {
    for (const Atom atom : measured) bounds_[atom] = -kHuge<float>;
    const Index n_before = length(measured);
    measured.clear();
    const auto reaches = [bounds = bounds(), floor = static_cast<float>(least)](Index at) {
      return load(bounds + at) >= floor;
    };
    for_each_where<float>(n_atoms_, reaches,
                          [&](Index atom) { measured.push_back(static_cast<Atom>(atom)); });
    note_measured(n_before + length(measured));
  }

 private:
  /// Where atoms lie closer together than bytes can tell, the screen rests for a while.
  void note_measured(Index n_atoms) {
    allowance_ -= n_atoms;
    if (allowance_ <= 0) n_blocks_to_rest_ = kBlocksOfRest;
  }

  /// To measure more than this share costs what the screen has saved.
  static constexpr Index kAtomsForOneMeasured = 12;
  static constexpr int kBlocksOfRest = 32;

  const PackedBytes& atoms_;
  Index n_atoms_;
  ByteBlock block_;
  Matrix<std::int32_t> products_;
  Array<float> half_squares_;
  Array<float> bounds_;
  /// How many more atoms may be measured for this block.
  Index allowance_ = 0;
  int n_blocks_to_rest_ = 0;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
