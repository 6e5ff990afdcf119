#include "coders/coders.hpp"

#include "batch/candidate_worker.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

template <class Options>
const CoderEntry<Options>& entry_of(const Options& /*options*/) {
  return coder_entry<Options>();
}

template <class... Options>
std::string names_with(bool Abilities::* ability, const std::variant<Options...>& /*any*/) {
  std::string names;
  const auto add = [&](std::string_view name, const Abilities& abilities) {
    if (abilities.*ability) names.append(names.empty() ? "" : ", ").append(name);
  };
  (add(Options::kName, coder_entry<Options>().abilities), ...);
  return names;
}

void check_mask(const Coder& coder, const Restrictions& restrictions, Index n_signals,
                Index n_features) {
  if (!abilities_of(coder).takes_masks) {
    reject("observed is for ", names_with(&Abilities::takes_masks, coder), "; ", name_of(coder),
           " cannot use a mask");
  }
  if (restrictions.identity_block) reject("identity_block cannot be used with a mask");
  if (const auto& mask = restrictions.observed;
      mask.rows() != n_signals || mask.cols() != n_features) {
    reject("observed has shape (", mask.rows(), ", ", mask.cols(), "); it must have X's shape, (",
           n_signals, ", ", n_features, ")");
  }
}

void check_excluded(const Coder& coder, Support excluded, Index n_signals, Index n_atoms) {
  if (!abilities_of(coder).leaves_out_an_atom) {
    reject("coder must be one of ", names_with(&Abilities::leaves_out_an_atom, coder),
           " to leave out an atom, got ", name_of(coder));
  }
  const auto is_atom = [n_atoms](Atom atom) { return atom >= -1 && atom < n_atoms; };
  if (length(excluded) != n_signals || !std::ranges::all_of(excluded, is_atom))
    reject("excluded must hold one atom's index, or -1, for each of the ", n_signals, " signals");
}

void check_candidates(const Restrictions& restrictions, Index n_signals) {
  if (restrictions.candidates.rows() != n_signals || restrictions.candidates.cols() < 1 ||
      restrictions.observed.has_data() || !restrictions.excluded.empty())
    reject("candidates must have one row for each signal, and no mask or excluded atoms beside it");
}

void check_joint(const Coder& coder, const Restrictions& restrictions, Index n_signals) {
  if (!abilities_of(coder).codes_jointly) {
    reject("joint is for ", names_with(&Abilities::codes_jointly, coder), "; ", name_of(coder),
           " cannot share atoms among signals");
  }
  if (length(restrictions.joint) != n_signals) {
    reject("joint has ", restrictions.joint.size(), " labels; it must have one for each of the ",
           n_signals, " signals");
  }
  if (restrictions.candidates.has_data() || !restrictions.excluded.empty())
    reject("joint cannot be used with candidates or excluded atoms");
}

template <class T>
Codes<T> code_over_stored_identity(const Job<T>& job, const Coder& coder) {
  const Index n_stored = job.atoms.n_atoms();
  Matrix<T> atoms(job.n_atoms(), job.atoms.n_features());
  for (Index j = 0; j < n_stored; ++j) std::copy_n(job.atoms.given()[j], atoms.cols(), atoms[j]);
  for (Index f = 0; f < atoms.cols(); ++f) atoms[n_stored + f][f] = 1;
  return code(Job<T>{job.signals,
                     Atoms<T>(std::move(atoms)),
                     {.excluded = job.restrictions.excluded},
                     job.team,
                     job.dense},
              coder);
}

}  // namespace

Abilities abilities_of(const Coder& coder) {
  return std::visit([](const auto& options) { return entry_of(options).abilities; }, coder);
}

Objective objective_of(const Coder& coder) {
  return std::visit([](const auto& options) { return entry_of(options).objective(options); },
                    coder);
}

void check_coder(const Coder& coder, const Restrictions& restrictions, Index n_signals,
                 Index n_features, Index n_atoms) {
  const Request request{n_atoms + (restrictions.identity_block ? n_features : 0), restrictions};
  std::visit([&](const auto& options) { entry_of(options).check(options, request); }, coder);
  if (restrictions.candidates.has_data()) check_candidates(restrictions, n_signals);
  if (!restrictions.joint.empty()) check_joint(coder, restrictions, n_signals);
  if (restrictions.observed.has_data()) check_mask(coder, restrictions, n_signals, n_features);
  if (!restrictions.excluded.empty())
    check_excluded(coder, restrictions.excluded, n_signals, n_atoms);
}

template <class T>
Codes<T> code(const Job<T>& job, const Coder& coder) {
  if (job.restrictions.candidates.has_data()) {
    const auto code_one = [&](const Job<T>& own) { return code(own, coder); };
    return code_in_blocks<T>(job,
                             [&] { return std::make_unique<CandidateWorker<T>>(job, code_one); });
  }
  if (job.restrictions.identity_block && !abilities_of(coder).implies_identity_block)
    return code_over_stored_identity(job, coder);
  return std::visit(
      [&](const auto& options) {
        if constexpr (std::is_same_v<T, float>) {
          return entry_of(options).code_floats(job, options);
        } else {
          return entry_of(options).code_doubles(job, options);
        }
      },
      coder);
}

template Codes<float> code(const Job<float>&, const Coder&);
template Codes<double> code(const Job<double>&, const Coder&);

}  // namespace sparsecode::SPARSECODE_LEVEL
