// The coders that only compare distances: vector quantisation, and the triangle code.
#include "batch/distance_worker.hpp"
#include "coders/definition.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

template <class T>
struct VqRule {
  VqRule(const Atoms<T>& /*atoms*/, const Vq& /*options*/) {}

  static void code(auto& block, Index row, BlockCodes<T>& out) {
    out.append(block.nearest(row), [](Index) { return 1; }, Status::Solved);
  }
};

template <class T>
class TriangleRule {
 public:
  TriangleRule(const Atoms<T>& atoms, const Triangle& /*options*/)
      : n_atoms_(atoms.n_atoms()), distances_(n_atoms_), row_(n_atoms_) {}

  void code(auto& block, Index row, BlockCodes<T>& out) {
    block.distances(row, distances_.data());
    Vec<double> sum = {};
    for_each_vector<double>(n_atoms_, [&](Index at) { sum += load(&distances_[at]); });
    const double mean = lane_sum(sum) / static_cast<double>(n_atoms_);
    std::transform(
        distances_.data(), distances_.data() + n_atoms_, row_.data(),
        [mean](double distance) { return static_cast<T>(larger(0.0, mean - distance)); });
    out.append_dense(row_.data(), n_atoms_);
  }

 private:
  Index n_atoms_;
  Array<double> distances_;
  Array<T> row_;
};

}  // namespace

template <>
struct Definition<Vq> {
  static constexpr Abilities kAbilities = {.leaves_out_an_atom = true};
  using Certificate = ClosedForm;

  static void check(const Vq& options, const Request& /*request*/) {
    require_at_least("n_neighbors", options.n_neighbors, 1);
  }

  static Objective objective(const Vq& /*options*/) { return {}; }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Vq& options) {
    return code_by_distance<VqRule<T>>(job, options, options.n_neighbors);
  }
};

template <>
struct Definition<Triangle> {
  static constexpr Abilities kAbilities = {.rebuilds_signals = false};
  using Certificate = ClosedForm;

  static void check(const Triangle& /*options*/, const Request& /*request*/) {}

  static Objective objective(const Triangle& /*options*/) { return {}; }

  template <class T>
  static Codes<T> code(const Job<T>& job, const Triangle& options) {
    return code_by_distance<TriangleRule<T>>(job, options);
  }
};

template const CoderEntry<Vq>& coder_entry();
template const CoderEntry<Triangle>& coder_entry();

}  // namespace sparsecode::SPARSECODE_LEVEL
