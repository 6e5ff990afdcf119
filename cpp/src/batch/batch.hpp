// The batch driver: fixed blocks of signals go to one worker a thread, and their codes are joined.
#pragma once

#include <functional>
#include <memory>

#include "batch/block_codes.hpp"
#include "batch/job.hpp"

namespace sparsecode::SPARSECODE_LEVEL {

/// One thread's workspace for one kind of coder.
template <class T>
class Worker {
 public:
  virtual ~Worker() = default;
  /// Appends the codes of the signals from `begin` to `end`, which are at most one block.
  virtual void code(Index begin, Index end, BlockCodes<T>& out) = 0;
};

template <class T>
using WorkerFactory = std::function<std::unique_ptr<Worker<T>>()>;

/// `blocks_a_task` is for blocks of which one is too little work to repay claiming it.
template <class T>
Codes<T> code_in_blocks(const Job<T>& job, const WorkerFactory<T>& make_worker,
                        Index blocks_a_task = 1);

}  // namespace sparsecode::SPARSECODE_LEVEL
