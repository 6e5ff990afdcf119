// The driver for sets of signals that share their atoms.
#pragma once

#include <tuple>

#include "batch/attempt.hpp"
#include "batch/block_codes.hpp"
#include "batch/signal_block.hpp"
#include "batch/signal_sets.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// Attempt, for a set of signals at one scale. The solver has `solve(problems, codes)`, and the
/// certificate judges its evidence on the first problem, which stands for them all.
template <class S, class Task>
class JointAttempt {
 public:
  using Scalar = typename S::Scalar;

  JointAttempt(const Task& task, Index capacity)
      : task_(task), block_(task.job, atoms(), capacity), solver_(task.settings) {}

  /// Unless it returns Unverified and is not the last, the codes are in the caller's units.
  Status solve(std::span<const Index> rows, std::span<Solution> codes, bool is_last) {
    const std::span<Problem<Scalar>> problems = pose(rows);
    if constexpr (!Resumes<S>) std::ranges::for_each(codes, &Solution::clear);
    if (problems.front().norm() == 0) return Status::Solved;
    const Stop stop = solver_.solve(problems, codes);
    Status status = Status::IterationLimit;
    if (stop != Stop::OutOfBudget) {
      const bool holds =
          stop != Stop::Stuck && task_.certificate.holds(problems.front(), solver_.evidence());
      status = holds ? Status::Solved : Status::Unverified;
    }
    if (status == Status::Unverified && !is_last) return status;
    for (Index i = 0; i < length(codes); ++i) {
      if constexpr (std::is_same_v<Scalar, double>)
        status = certify_stored(problems[i], codes[i], status);
      problems[i].to_callers_units(codes[i]);
    }
    return status;
  }

 private:
  [[nodiscard]] const UnitAtoms<Scalar>& atoms() const {
    return task_.job.atoms.template unit<Scalar>();
  }

  std::span<Problem<Scalar>> pose(std::span<const Index> rows) {
    block_.clear();
    for (const Index row : rows) block_.add(row);
    block_.share_scale();
    block_.correlate();
    while (problems_.size() < rows.size()) {
      check_cancellation_at_row(length(problems_), atoms().n_atoms());
      problems_.emplace_back(make_design(atoms(), InnerProducts::FromGram, task_.job.restrictions),
                             Precision::of<typename Task::Given>());
    }
    Scalar total = 0;
    for (Index i = 0; i < length(rows); ++i) {
      check_cancellation_at_row(
          i, atoms().n_features() * (task_.job.is_masked() ? atoms().n_atoms() : 1));
      problems_[i].set_signal(block_.signals()[i]);
      total += problems_[i].squared_norm();
    }
    problems_.front().stand_for(length(rows), total);
    return std::span(problems_).first(rows.size());
  }

  const Task& task_;
  SignalBlock<typename Task::Given, Scalar> block_;
  std::vector<Problem<Scalar>> problems_;
  S solver_;
};

/// Takes one set at a time down a list of solvers, each of which sets itself up when first needed.
template <class Task, class... Solvers>
class JointWorker {
 public:
  using T = typename Task::Given;

  /// `plain` has the codes of the signals that are alone.
  JointWorker(const Task& task, const Codes<T>& plain, Index capacity)
      : task_(task), plain_(plain), codes_(capacity) {}

  void code(std::span<const Index> rows, BlockCodes<T>& out) {
    const std::span<Solution> codes = std::span(codes_).first(rows.size());
    const Status status = rows.size() == 1 ? copy_plain(rows.front()) : solve(rows, codes, out);
    const Job<T>& job = task_.job;
    for (Index i = 0; i < length(rows); ++i) {
      if (job.dense != nullptr)
        out.write_densely(job.dense + rows[i] * job.n_atoms(), job.n_atoms());
      out.append(codes[i].atoms, [&](Index k) { return codes[i].values[k]; }, status);
    }
  }

 private:
  Status copy_plain(Index row) {
    const Index first = plain_.indptr[row];
    const Support atoms(plain_.indices.data() + first, plain_.indptr[row + 1] - first);
    codes_.front().assign(atoms, plain_.values.data() + first);
    return plain_.status[row];
  }

  Status solve(std::span<const Index> rows, std::span<Solution> codes, BlockCodes<T>& out) {
    Status status = Status::Unverified;
    std::size_t n_tried = 0;
    const auto take = [&]<class Taken>(std::optional<Taken>& attempt) {
      if (status != Status::Unverified) return;
      checkpoint();
      if (!attempt) attempt.emplace(task_, length(codes_));
      status = attempt->solve(rows, codes, ++n_tried == sizeof...(Solvers));
    };
    std::apply([&](auto&... attempt) { (take(attempt), ...); }, attempts_);
    if (n_tried > 1) out.n_careful += length(rows);
    return status;
  }

  const Task& task_;
  const Codes<T>& plain_;
  std::vector<Solution> codes_;
  std::tuple<std::optional<JointAttempt<Solvers, Task>>...> attempts_;
};

/// Puts codes that were found `grain` sets to a block back in the order of their signals.
template <class T>
Codes<T> in_signal_order(const Job<T>& job, const SignalSets& sets, Index grain,
                         const std::vector<BlockCodes<T>>& blocks) {
  Codes<T> codes = allocate_codes<T>(job.signals.rows(), job.n_atoms());
  const auto for_each_row = [&](auto visit) {
    job.team.for_ranges(sets.size(), grain, [&](Index first, Index last, int) {
      Index i = 0;
      for (const Index row : sets.rows(first, last)) visit(blocks[first / grain], i++, row);
    });
  };
  for (const BlockCodes<T>& block : blocks) codes.n_careful += block.n_careful;
  for_each_row([&](const BlockCodes<T>& block, Index i, Index row) {
    codes.status[row] = block.status[i];
    codes.indptr[row + 1] = job.dense != nullptr ? 0 : block.ends[i] - block.start(i);
  });
  if (job.dense != nullptr) return codes;

  std::partial_sum(codes.indptr.begin(), codes.indptr.end(), codes.indptr.begin());
  codes.indices.resize(codes.indptr.back());
  codes.values.resize(codes.indptr.back());
  for_each_row([&](const BlockCodes<T>& block, Index i, Index row) {
    const Index count = block.ends[i] - block.start(i);
    std::copy_n(block.indices.data() + block.start(i), count,
                codes.indices.data() + codes.indptr[row]);
    std::copy_n(block.values.data() + block.start(i), count,
                codes.values.data() + codes.indptr[row]);
  });
  return codes;
}

/// code_by_routes, for a job whose signals are labelled. A signal that is alone in its set gets the
/// code of `code_plainly(job)`.
template <class First, class... Later, class T, class Settings, class Certificate, class Plain>
Codes<T> code_jointly(const Job<T>& job, const Settings& settings, const Certificate& certificate,
                      Plain code_plainly) {
  const SignalSets sets(job.restrictions.joint);
  Restrictions apart = job.restrictions;
  apart.joint = {};
  if (sets.largest() == 1)
    return code_plainly(Job<T>{job.signals, job.atoms, apart, job.team, job.dense});
  const Codes<T> plain =
      sets.has_lone_signals()
          ? code_plainly(Job<T>{sets.lone_signals(job.signals), job.atoms, apart, job.team})
          : Codes<T>();

  using Shared = Task<T, Settings, Certificate>;
  const Shared task{job, settings, certificate};
  if (job.has_plain_atoms())
    job.atoms.template unit<typename First::Scalar>().expect_signals(sets.size(), job.team);
  const Index grain = std::max<Index>(1, job.block_size() * sets.size() / job.signals.rows());
  std::vector<BlockCodes<T>> blocks((sets.size() + grain - 1) / grain);
  std::vector<std::optional<JointWorker<Shared, First, Later...>>> workers(job.team.size());
  job.team.for_ranges(sets.size(), grain, [&](Index first, Index last, int thread) {
    if (!workers[thread]) workers[thread].emplace(task, plain, sets.largest());
    for (Index set = first; set < last; ++set)
      workers[thread]->code(sets[set], blocks[first / grain]);
    job.team.report(static_cast<double>(first) / static_cast<double>(sets.size()));
  });
  return in_signal_order(job, sets, grain, blocks);
}

}  // namespace sparsecode::SPARSECODE_LEVEL
