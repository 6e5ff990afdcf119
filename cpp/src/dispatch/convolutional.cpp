#include "dispatch/engine.hpp"
#include "dispatch/fit_checks.hpp"
#include "learners/batching.hpp"
#include "learners/restarts.hpp"

namespace sparsecode::convolutional {
namespace {

std::string size_of(Shape shape, bool has_rows) {
  return (has_rows ? std::to_string(shape.height) + ", " : "") + std::to_string(shape.width);
}

void require_atom_fits(Shape atom, Shape signal) {
  constexpr Index kMost = std::numeric_limits<std::int32_t>::max();
  const bool has_rows = atom.height != 1 || signal.height != 1;
  if (std::min({atom.n_channels, atom.height, atom.width}) < 1)
    reject("the atoms have shape (", atom.n_channels, ", ", size_of(atom, has_rows),
           "); no axis may be empty");
  if (atom.n_channels != signal.n_channels || atom.height > signal.height ||
      atom.width > signal.width) {
    reject("each signal has shape (", signal.n_channels, ", ", size_of(signal, has_rows),
           "); X must have shape (n_samples, ", atom.n_channels,
           ", *size), with as many channels as the atoms, and a size of at least theirs, (",
           size_of(atom, has_rows), ")");
  }
  if (signal.height > kMost) reject("X has ", signal.height, " rows; it may have at most ", kMost);
}

void require_stack(std::string_view name, const Stack& stack, Index least) {
  if (stack.n_items < least)
    reject(name, " has ", stack.n_items, " items; it must have at least ", least);
  if (!stack.read) reject(name, " has no reader");
}

void require_pair(const Stack& signals, Index least, Shape atom) {
  require_stack("X", signals, least);
  require_atom_fits(atom, signals.shape);
}

}  // namespace

CodeMaps encode(const Stack& signals, const Stack& atoms, const Coder& coder,
                const Execution& execution) {
  require_stack("D", atoms, 1);
  require_pair(signals, 0, atoms.shape);
  Team team(execution);
  return level().shifts.encode(signals, atoms, coder, team);
}

std::vector<double> reconstruct(const CodeMaps& codes, const Stack& atoms, Index height,
                                Index width, const Execution& execution) {
  require_stack("D", atoms, 1);
  const Shape signal{atoms.shape.n_channels, height, width};
  require_atom_fits(atoms.shape, signal);
  if (codes.indptr.empty() || codes.indptr.front() != 0 || !std::ranges::is_sorted(codes.indptr) ||
      codes.indptr.back() > std::min(std::ssize(codes.indices), std::ssize(codes.values)))
    reject("the indptr of codes must ascend from 0 to at most the number of values");
  Team team(execution);
  return level().shifts.reconstruct(codes, atoms, signal, team);
}

Stack without_baseline(const Stack& signals, Shape atom, const Execution& execution) {
  require_pair(signals, 0, atom);
  Team team(execution);
  return level().shifts.without_baseline(signals, atom, team);
}

double suggested_alpha(const Stack& signals, Shape atom, const Execution& execution) {
  require_pair(signals, 1, atom);
  Team team(execution);
  return level().shifts.suggested_alpha(signals, atom, team);
}

Fit<double> learn(const Stack& signals, Shape atom, const Coder& coder, Fit<double> fit,
                  const Training<double>& training, const Execution& execution) {
  require_pair(signals, 1, atom);
  require_fit(fit, training, atom.size());
  if (training.is_partial || training.observed.has_data())
    reject("convolutional learning takes neither is_partial nor observed");
  Team team(execution);
  const auto run = [&](const Training<double>& restart) {
    return level().shifts.learn(signals, atom, coder, fit, resolve_iteration_count(restart), team);
  };
  if (!fit.atoms.empty()) return run(training);
  return select_best_restart(training, run, [&](const Fit<double>& result) {
    if (training.remote_sums) return training.remote_sums(result).objective;
    const Stack atoms = Stack::of(result.atoms.data(), result.n_atoms, atom);
    return level().shifts.summarise(signals, atoms, coder, team).objective;
  });
}

Sums summarise(const Stack& signals, const Stack& atoms, const Coder& coder,
               const Execution& execution) {
  require_stack("D", atoms, 1);
  require_pair(signals, 1, atoms.shape);
  Team team(execution);
  return level().shifts.summarise(signals, atoms, coder, team);
}

}  // namespace sparsecode::convolutional
