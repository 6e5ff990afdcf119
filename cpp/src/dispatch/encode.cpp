#include "dispatch/engine.hpp"
#include "runtime/check.hpp"

namespace sparsecode {

template <class T>
Dictionary<T>::Dictionary(const MatrixView<T>& atoms)
    : n_atoms_(atoms.rows()), n_features_(atoms.cols()) {
  constexpr Index kMaxAtoms = Index{1} << 30;
  if (n_atoms_ < 1 || n_atoms_ > kMaxAtoms) {
    reject("D has ", n_atoms_, " atoms; it must have at least one, and at most ", kMaxAtoms);
  }
  require_data("D", atoms);
  prepared_ = engine<T>().prepare(atoms);
}

template <class T>
Codes<T> encode(const std::type_identity_t<MatrixView<T>>& signals, const Dictionary<T>& dictionary,
                const Coder& coder, const Restrictions& restrictions, const Execution& execution) {
  require_signals(signals, dictionary.n_features());
  Team team(execution);
  return engine<T>().encode(signals, dictionary.prepared(), coder, restrictions, team, nullptr);
}

template <class T>
Buffer<Status> encode_dense(const std::type_identity_t<MatrixView<T>>& signals,
                            const Dictionary<T>& dictionary, const Coder& coder,
                            std::type_identity_t<std::span<T>> codes,
                            const Restrictions& restrictions, const Execution& execution) {
  require_signals(signals, dictionary.n_features());
  const Index n_columns = dictionary.n_atoms() + (restrictions.identity_block ? signals.cols() : 0);
  if (std::ssize(codes) != signals.rows() * n_columns)
    reject("codes has room for ", codes.size(), " values; it must have shape (", signals.rows(),
           ", ", n_columns, ")");
  Team team(execution);
  return engine<T>()
      .encode(signals, dictionary.prepared(), coder, restrictions, team, codes.data())
      .status;
}

template class Dictionary<float>;
template class Dictionary<double>;
template Codes<float> encode(const MatrixView<float>&, const Dictionary<float>&, const Coder&,
                             const Restrictions&, const Execution&);
template Codes<double> encode(const MatrixView<double>&, const Dictionary<double>&, const Coder&,
                              const Restrictions&, const Execution&);
template Buffer<Status> encode_dense(const MatrixView<float>&, const Dictionary<float>&,
                                     const Coder&, std::span<float>, const Restrictions&,
                                     const Execution&);
template Buffer<Status> encode_dense(const MatrixView<double>&, const Dictionary<double>&,
                                     const Coder&, std::span<double>, const Restrictions&,
                                     const Execution&);

}  // namespace sparsecode
