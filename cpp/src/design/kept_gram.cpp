#include "design/kept_gram.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// One dictionary may keep a matrix in each of three types, and other work needs memory too.
constexpr double kShareOfMemory = 1.0 / 6;
/// Up to this many atoms, it is not worth asking the system.
constexpr Index kAlwaysKept = 2048;
/// Fewer than one row in this many would spare too few products.
constexpr Index kLeastKeptShare = 4;
constexpr Index kGramBlock = 64;

/// Writes rows `begin` to `end`, from column `first` on.
template <class T>
void write_rows(const Matrix<T>& atoms, const PackedRows<T>& packed, Index begin, Index end,
                Index first, Matrix<T>& gram) {
  Array<T> scratch;
  packed.multiply(atoms[begin], atoms.stride(), end - begin, gram[begin], gram.stride(), scratch,
                  first);
}

void write_rows(const Matrix<float>& atoms, const PackedRows<float>& packed, Index begin, Index end,
                Index first, Matrix<Fixed>& gram) {
  constexpr Index kRowsInCache = 32;
  Matrix<float> exact(kRowsInCache, packed.width(), Matrix<float>::Uncleared{});
  Array<float> scratch;
  for (; begin < end; begin += kRowsInCache) {
    const Index count = std::min(kRowsInCache, end - begin);
    packed.multiply(atoms[begin], atoms.stride(), count, exact[0], exact.stride(), scratch, first);
    for (Index i = 0; i < count; ++i)
      std::transform(exact[i] + first, exact[i] + packed.width(), gram[begin + i] + first,
                     to_fixed);
  }
}

}  // namespace

template <class Entry>
KeptGram<Entry>::KeptGram(Index n_atoms) : n_atoms_(n_atoms), n_rows_(n_atoms) {
  if (n_atoms <= kAlwaysKept) return;
  const double n_entries = kShareOfMemory * current_memory_limit() / sizeof(Entry);
  n_rows_ = std::min(n_atoms, static_cast<Index>(n_entries) / n_atoms);
  if (n_rows_ * kLeastKeptShare < n_atoms) n_rows_ = 0;
}

template <class Entry>
bool KeptGram<Entry>::is_repaid_by(Index n_rows) const {
  return (n_rows_wanted_ += n_rows) >= n_atoms_ && n_rows_ > 0;
}

template <class Entry>
template <class T>
void KeptGram<Entry>::make(const Matrix<T>& atoms, const PackedRows<T>& packed, Team& team) const {
  rows_.get([&] {
    Matrix<Entry> gram(n_rows_, packed.width(), typename Matrix<Entry>::Uncleared{});
    // Mirroring an entry costs about as much as a short inner product.
    const bool mirrors = atoms.cols() > 64;
    const Index block = round_up(kGramBlock, PackedRows<T>::panel());
    team.for_ranges(gram.rows(), block, [&](Index begin, Index end, int) {
      write_rows(atoms, packed, begin, end, mirrors ? begin : 0, gram);
      for (Index j = end; mirrors && j < gram.rows(); ++j) {
        for (Index i = begin; i < end; ++i) gram[j][i] = gram[i][j];
      }
    });
    return gram;
  });
}

template class KeptGram<float>;
template class KeptGram<double>;
template class KeptGram<Fixed>;
template void KeptGram<float>::make(const Matrix<float>&, const PackedRows<float>&, Team&) const;
template void KeptGram<double>::make(const Matrix<double>&, const PackedRows<double>&, Team&) const;
template void KeptGram<Fixed>::make(const Matrix<float>&, const PackedRows<float>&, Team&) const;

}  // namespace sparsecode::SPARSECODE_LEVEL
