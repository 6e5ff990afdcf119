#pragma once

#include "batch/batch.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Codes each signal over a small dictionary of its own candidates.
template <class T>
class CandidateWorker final : public Worker<T> {
 public:
  using CodeOne = std::function<Codes<T>(const Job<T>&)>;

  CandidateWorker(const Job<T>& job, CodeOne code_one)
      : job_(job),
        code_one_(std::move(code_one)),
        candidates_(job.restrictions.candidates.cols()),
        signal_(1, job.atoms.n_features()) {}

  void code(Index begin, Index end, BlockCodes<T>& out) override {
    const Index size = job_.atoms.n_features();
    for (Index row = begin; row < end; ++row) {
      read_signal(job_.signals, row, signal_[0]);
      job_.restrictions.candidates.read(row, candidates_.data());
      std::ranges::sort(candidates_);
      if (candidates_.front() < 0 || candidates_.back() >= job_.atoms.n_atoms() ||
          std::ranges::adjacent_find(candidates_) != candidates_.end()) {
        reject("row ", row, " of candidates must hold distinct indices of atoms");
      }
      Matrix<T> own(length(candidates_), size);
      for (Index i = 0; i < own.rows(); ++i)
        std::copy_n(job_.atoms.given()[candidates_[i]], size, own[i]);

      const Restrictions restrictions{.identity_block = job_.restrictions.identity_block};
      Codes<T> codes =
          code_one_({signal_.view(), Atoms<T>(std::move(own)), restrictions, job_.team});
      for (Atom& atom : codes.indices) {
        const Index past = atom - length(candidates_);
        atom = past < 0 ? candidates_[atom] : static_cast<Atom>(job_.atoms.n_atoms() + past);
      }
      out.append(
          {codes.indices.data(), codes.indices.size()}, [&](Index i) { return codes.values[i]; },
          codes.status[0]);
      out.n_careful += codes.n_careful;
    }
  }

 private:
  const Job<T>& job_;
  CodeOne code_one_;
  std::vector<Atom> candidates_;
  Matrix<T> signal_;
};

}  // namespace sparsecode::SPARSECODE_LEVEL
