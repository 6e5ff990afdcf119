#include "learners/products.hpp"

#include <array>

#include "linalg/product.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

namespace {

/// values.resize(size) in steps, as zeroing gigabytes of new pages takes seconds.
void resize_cancellably(std::vector<double>& values, Index size) {
  constexpr Index kValuesPerStep = 1 << 20;
  values.reserve(size);
  while (length(values) + kValuesPerStep < size) {
    checkpoint();
    values.resize(values.size() + kValuesPerStep);
  }
  values.resize(size);
}

/// out += Σ value(i)·row(i), several rows at a time, so that they come from memory together.
template <class Value, class Row>
void add_in_double(Index count, Value value, Row row, Index size, double* out) {
  Index i = 0;
  for (; i + 4 <= count; i += 4) {
    const double v[] = {value(i), value(i + 1), value(i + 2), value(i + 3)};
    const std::array r = {row(i), row(i + 1), row(i + 2), row(i + 3)};
#pragma omp simd
    for (Index f = 0; f < size; ++f)
      out[f] += v[0] * r[0][f] + v[1] * r[1][f] + v[2] * r[2][f] + v[3] * r[3][f];
  }
  for (; i < count; ++i) {
    const double v = value(i);
    const auto* r = row(i);
#pragma omp simd
    for (Index f = 0; f < size; ++f) out[f] += v * r[f];
  }
}

/// Each atom sums its own users in their order, so the threads cannot change the result.
template <class T>
void add_by_atom(CodedSignals<T>& coded, const std::vector<double>& weights, bool is_diagonal,
                 Sums& sums, Team& team) {
  constexpr Index kValuesATask = 1 << 18;
  const Codes<T>& codes = coded.codes();
  const Index size = coded.n_features();
  const Index grain =
      std::clamp<Index>(kValuesATask * codes.n_atoms / (length(codes.values) * size + 1), 1, 16);
  team.for_ranges(codes.n_atoms, grain, [&](Index first, Index last, int) {
    for (Index atom = first; atom < last; ++atom) {
      const std::span<const Index> users = coded.users(atom);
      const auto value = [&, coefficients = coded.coefficients(atom)](Index i) {
        return coefficients[i] * weights[users[i]];
      };
      const auto signal = [&](Index i) { return coded.rows()[users[i]]; };
      double* signal_products = &sums.signal_products[atom * size];
      if (coded.is_sparse()) {
        for (Index i = 0; i < length(users); ++i)
          add_scaled(signal_products, value(i), coded.nonzeros(users[i]));
      } else {
        add_in_double(length(users), value, signal, size, signal_products);
      }

      double* code_products = &sums.code_products[atom * (is_diagonal ? 1 : codes.n_atoms)];
      for (Index i = 0; i < length(users); ++i) {
        const double own = value(i);
        for (Index k = codes.indptr[users[i]]; k < codes.indptr[users[i] + 1]; ++k)
          code_products[is_diagonal ? 0 : codes.indices[k]] += own * codes.values[k];
      }
    }
  });
}

/// Whether the codes have so few zeros that dense products cost less.
template <class T>
bool is_mostly_filled(const CodedSignals<T>& coded) {
  const Codes<T>& codes = coded.codes();
  return !coded.is_sparse() && codes.n_atoms >= 8 && coded.n_features() >= 64 &&
         3 * length(codes.values) > codes.n_samples() * codes.n_atoms;
}

template <class T>
void add_by_product(CodedSignals<T>& coded, const std::vector<double>& weights, Sums& sums,
                    Team& team) {
  constexpr Index kSlice = 64;
  const Index n_atoms = coded.codes().n_atoms;
  const Index count = coded.codes().n_samples();
  Matrix<double> codes(count, n_atoms);
  Matrix<double> weighted(n_atoms, count);
  for (Index atom = 0; atom < n_atoms; ++atom) {
    const T* value = coded.coefficients(atom);
    for (const Index user : coded.users(atom))
      weighted[atom][user] = (codes[user][atom] = *value++) * weights[user];
  }

  const auto add_slice = [&](const auto& rows, Index first, std::vector<double>& products) {
    const Index size = length(products) / n_atoms;
    const Index width = std::min(kSlice, size - first);
    Matrix<double> slice(count, width, Matrix<double>::Uncleared{});
    for (Index i = 0; i < count; ++i) std::copy_n(rows[i] + first, width, slice[i]);
    Matrix<double> negated(n_atoms, width);
    subtract_product(weighted, slice, 0, n_atoms, negated);
    for (Index atom = 0; atom < n_atoms; ++atom) {
      for (Index f = 0; f < width; ++f) products[atom * size + first + f] -= negated[atom][f];
    }
  };
  const Index of_codes = round_up(n_atoms, kSlice);
  team.for_ranges(of_codes + coded.n_features(), kSlice, [&](Index first, Index, int) {
    first < of_codes ? add_slice(codes, first, sums.code_products)
                     : add_slice(coded.rows(), first - of_codes, sums.signal_products);
  });
}

}  // namespace

template <class T>
void add_sums(const Pass<T>& pass, const LearnerTraits& traits, CodedSignals<T>& coded, Sums& sums,
              Team& team) {
  const Index n_signals = pass.data.size();
  const Index n_atoms = pass.atoms.n_atoms();
  const Index size = pass.atoms.n_features();
  const bool is_diagonal = traits.is_clustering;
  const Index width = is_diagonal ? 1 : n_atoms;
  require_memory("the products of the codes",
                 static_cast<double>(n_atoms * width) * sizeof(double));
  sums.code_products.reserve(n_atoms * width);
  prefer_huge_pages(sums.code_products.data(), n_atoms * width * sizeof(double));
  resize_cancellably(sums.code_products, n_atoms * width);
  resize_cancellably(sums.signal_products, n_atoms * size);

  const Index chunk = pass.data.choose_chunk_size();
  for (Index begin = 0; begin < n_signals; begin += chunk) {
    coded.code(pass, begin, std::min(n_signals, begin + chunk), traits, sums, team);
    const std::vector<double> weights = coded.weights(traits);
    if (!is_diagonal && is_mostly_filled(coded)) {
      add_by_product(coded, weights, sums, team);
    } else {
      add_by_atom(coded, weights, is_diagonal, sums, team);
    }
  }
}

template void add_sums(const Pass<float>&, const LearnerTraits&, CodedSignals<float>&, Sums&,
                       Team&);
template void add_sums(const Pass<double>&, const LearnerTraits&, CodedSignals<double>&, Sums&,
                       Team&);

}  // namespace sparsecode::SPARSECODE_LEVEL
