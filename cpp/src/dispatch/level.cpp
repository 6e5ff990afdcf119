#include "coders/coders.hpp"
#include "convolutional/convolutional.hpp"
#include "dispatch/engine.hpp"
#include "learners/learners.hpp"
#include "regression/paths.hpp"
#include "regression/table_regression.hpp"
#include "restore/overlay.hpp"
#include "vision/vision.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

template <class T>
std::shared_ptr<const detail::Prepared> prepare(const MatrixView<T>& atoms) {
  return std::make_shared<Atoms<T>>(read_finite("D", atoms));
}

template <class T>
Codes<T> check_and_code(const MatrixView<T>& signals, const Atoms<T>& atoms, const Coder& coder,
                        const Restrictions& restrictions, Team& team, T* dense) {
  check_coder(coder, restrictions, signals.rows(), signals.cols(), atoms.n_atoms());
  return code(Job<T>{signals, atoms, restrictions, team, dense}, coder);
}

Path follow_over_atoms(const MatrixView<double>& signal, const Atoms<double>& atoms, PathKind kind,
                       Team& team) {
  PathProblem path(signal, atoms, team);
  return follow_path(path, kind);
}

Codes<double> solve_over_atoms(const MatrixView<double>& signal, const Atoms<double>& atoms,
                               std::span<const double> alphas, std::span<const double> l2s,
                               Team& team) {
  PathProblem path(signal, atoms, team);
  return solve_grid(path, {alphas, l2s});
}

/// Turns a function of signals and this level's Atoms into one that takes what prepare() made.
template <auto kFunction, class T, class... Rest>
auto on_prepared(const MatrixView<T>& signals, const detail::Prepared& atoms, Rest... rest) {
  return kFunction(signals, static_cast<const Atoms<T>&>(atoms), rest...);
}

template <class T>
constexpr Engine<T> kEngine = {
    .prepare = prepare<T>,
    .encode = on_prepared<check_and_code<T>>,
    .learn = Learners<T>::learn,
    .summarise = on_prepared<Learners<T>::summarise>,
    .score_samples = on_prepared<Learners<T>::score_samples>,
    .update_atoms = Learners<T>::update_atoms,
    .overlay_patches = on_prepared<overlay_patches<T>>,
    .overlay_groups = overlay_groups<T>,
};

}  // namespace

// A constant: no code of this level may run before the CPU has been asked.
extern const Level kLevel;
constinit const Level kLevel = {
    kEngine<float>,
    kEngine<double>,
    {on_prepared<follow_over_atoms>, on_prepared<solve_over_atoms>, make_regression},
    {describe_patches, on_prepared<pool_soft_threshold>, on_prepared<sum_moments>, intersect},
    {shifts::encode, shifts::reconstruct, shifts::without_baseline, shifts::suggested_alpha,
     shifts::learn, shifts::summarise}};

}  // namespace sparsecode::SPARSECODE_LEVEL
