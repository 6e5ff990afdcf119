#pragma once

#include "fields.hpp"

namespace sparsecode::python {

/// What a call of learn() takes from Python's Plan. Its callback gets a function that returns the
/// fit so far.
template <class T>
class Plan {
 public:
  explicit Plan(const py::object& plan)
      : observed_(plan.attr("observed").cast<std::optional<py::array>>()),
        callback_(plan.attr("callback")),
        remote_sums_(plan.attr("remote_sums")) {
    const Argument fields(plan, "plan");
    n_threads_ = static_cast<int>(fields["n_threads"].as<Index>());
    training_ = {.n_iter = fields["n_iter"].as<Index>(),
                 .tol = fields["tol"].as<double>(),
                 .seed = static_cast<std::uint64_t>(fields["seed"].as<Index>()),
                 .start = fields["init"].as<Start>(),
                 .is_partial = fields["is_partial"].as<bool>(),
                 .observed = mask_view(observed_)};
    if (!callback_.is_none())
      training_.callback = [this](const Fit<T>& fit) { return report(fit); };
    if (!remote_sums_.is_none())
      training_.remote_sums = [this](const Fit<T>& fit) { return ask_for_sums(fit); };
  }

  /// Runs `work(training, execution)` without the GIL.
  template <class Work>
  [[nodiscard]] auto run(const Work& work) const {
    return interruptibly(n_threads_,
                         [&](const Execution& execution) { return work(training_, execution); });
  }

 private:
  [[nodiscard]] bool report(const Fit<T>& fit) const {
    const WithGil gil;
    return py::cast<bool>(callback_(py::cpp_function([&fit] { return to_python(fit); })));
  }

  [[nodiscard]] Sums ask_for_sums(const Fit<T>& fit) const {
    const WithGil gil;
    const py::array atoms = to_array(fit.atoms, {fit.n_atoms, fit.view().cols()});
    return Argument(remote_sums_(atoms, fit.history.size()), "sums").template as<Sums>();
  }

  std::optional<py::array> observed_;
  py::object callback_;
  py::object remote_sums_;
  int n_threads_ = 0;
  Training<T> training_;
};

}  // namespace sparsecode::python
