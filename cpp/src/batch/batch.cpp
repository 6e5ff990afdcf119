#include "batch/batch.hpp"

namespace sparsecode::SPARSECODE_LEVEL {
namespace {

/// Blocks are joined in rounds, so that codes are copied from the cache, and never held twice.
constexpr Index kRoundBytesAThread = 8 << 20;
constexpr Index kMinBlocksAThread = 4;
constexpr Index kMaxBlocksAThread = 512;

template <class T>
class Batch {
 public:
  Batch(const Job<T>& job, const WorkerFactory<T>& make_worker, Index blocks_a_task)
      : job_(job),
        make_worker_(make_worker),
        blocks_a_task_(blocks_a_task),
        n_signals_(job.signals.rows()),
        block_size_(std::max<Index>(job.block_size(), 1)),
        n_blocks_((n_signals_ + block_size_ - 1) / block_size_),
        workers_(n_blocks_ > blocks_a_task ? job.team.size() : 1) {}

  Codes<T> run() { return job_.dense != nullptr ? write_in_place() : join_in_rounds(); }

 private:
  static constexpr Index kEntryBytes = sizeof(T) + sizeof(Atom);

  Codes<T> write_in_place() {
    codes_.n_atoms = job_.n_atoms();
    codes_.status.resize(n_signals_);
    std::atomic<Index> n_careful = 0;
    job_.team.for_ranges(n_blocks_, blocks_a_task_, [&](Index first, Index last, int thread) {
      BlockCodes<T> out;
      out.write_densely(job_.dense + first * block_size_ * codes_.n_atoms, codes_.n_atoms);
      out.status.reserve(blocks_a_task_ * block_size_);
      for (Index block = first; block < last; ++block) code_block(block, thread, out);
      job_.team.report(static_cast<double>(first) / static_cast<double>(n_blocks_));
      std::ranges::copy(out.status, &codes_.status[first * block_size_]);
      if (out.n_careful > 0) n_careful += out.n_careful;
    });
    codes_.n_careful = n_careful;
    return std::move(codes_);
  }

  Codes<T> join_in_rounds() {
    require_memory("the codes", bytes_for(0));
    codes_ = allocate_codes<T>(n_signals_, job_.n_atoms());

    Index round = first_round();
    for (Index first = 0; first < n_blocks_;) {
      const Index count = std::min(round, n_blocks_ - first);
      code_blocks(first, count, 1);
      const Index n_nonzero = join(first, count);
      first += count;
      if (first < n_blocks_) refuse_if_hopeless(first);
      round = round_for(n_nonzero / count);
    }
    return std::move(codes_);
  }

  [[nodiscard]] double bytes_for(double n_nonzero) const {
    return n_nonzero * kEntryBytes + static_cast<double>(n_signals_) * (sizeof(Index) + 1);
  }

  [[nodiscard]] Index round_for(Index nonzeros_a_block) const {
    return length(workers_) * std::clamp(kRoundBytesAThread / (nonzeros_a_block * kEntryBytes + 1),
                                         kMinBlocksAThread, kMaxBlocksAThread);
  }

  /// Short where the codes might not fit, so that a refusal comes at once.
  [[nodiscard]] Index first_round() const {
    const double most = static_cast<double>(n_signals_) * static_cast<double>(codes_.n_atoms);
    return bytes_for(most) > memory_limit() ? kMinBlocksAThread * length(workers_)
                                            : round_for(block_size_ * codes_.n_atoms);
  }

  void code_blocks(Index first, Index count, Index step) {
    if (length(blocks_) < count) blocks_.resize(count);
    job_.team.for_ranges(count, blocks_a_task_, [&](Index begin, Index end, int thread) {
      for (Index i = begin; i < end; ++i) {
        blocks_[i].clear();
        code_block(first + i * step, thread, blocks_[i]);
      }
      job_.team.report(static_cast<double>(first + begin) / static_cast<double>(n_blocks_));
    });
  }

  void code_block(Index block, int thread, BlockCodes<T>& out) {
    if (!workers_[thread]) workers_[thread] = make_worker_();
    const Index begin = block * block_size_;
    workers_[thread]->code(begin, std::min(n_signals_, begin + block_size_), out);
  }

  Index join(Index first, Index count) {
    const Index before = length(codes_.values);
    Index total = before;
    for (Index i = 0; i < count; ++i) {
      total += blocks_[i].n_nonzero();
      codes_.indptr[std::min(n_signals_, (first + i + 1) * block_size_)] = total;
      codes_.n_careful += blocks_[i].n_careful;
    }
    require_memory("the codes", bytes_for(static_cast<double>(total)));
    codes_.indices.resize(total);
    codes_.values.resize(total);
    prefer_huge_pages(codes_.indices.data(), total * sizeof(Atom));
    prefer_huge_pages(codes_.values.data(), total * sizeof(T));

    constexpr Index kEntriesATask = 1 << 15;
    const Index grain = std::max<Index>(1, count * kEntriesATask / (total - before + 1));
    job_.team.for_ranges(count, grain, [&](Index begin, Index end, int) {
      for (Index i = begin; i < end; ++i) blocks_[i].place(codes_, (first + i) * block_size_);
    });
    return total - before;
  }

  /// If the codes so far point past the memory, asks blocks from all over the rest of the input.
  void refuse_if_hopeless(Index n_done) {
    const auto known = static_cast<double>(codes_.values.size());
    const Index n_left = n_blocks_ - n_done;
    const double growth = static_cast<double>(n_blocks_) / static_cast<double>(n_done);
    if (bytes_for(known * growth) <= memory_limit()) return;

    const Index count = std::min<Index>(n_left, 16);
    code_blocks(n_done, count, n_left / count);
    double sampled = 0;
    for (Index i = 0; i < count; ++i) sampled += static_cast<double>(blocks_[i].n_nonzero());
    const double rest = sampled * static_cast<double>(n_left) / static_cast<double>(count);
    require_memory("the codes", bytes_for(known + rest));
  }

  const Job<T>& job_;
  const WorkerFactory<T>& make_worker_;
  Index blocks_a_task_;
  Index n_signals_;
  Index block_size_;
  Index n_blocks_;
  std::vector<std::unique_ptr<Worker<T>>> workers_;
  std::vector<BlockCodes<T>> blocks_;
  Codes<T> codes_;
};

}  // namespace

template <class T>
Codes<T> code_in_blocks(const Job<T>& job, const WorkerFactory<T>& make_worker,
                        Index blocks_a_task) {
  return Batch<T>(job, make_worker, blocks_a_task).run();
}

template Codes<float> code_in_blocks(const Job<float>&, const WorkerFactory<float>&, Index);
template Codes<double> code_in_blocks(const Job<double>&, const WorkerFactory<double>&, Index);

}  // namespace sparsecode::SPARSECODE_LEVEL
