#include "plan.hpp"

namespace sparsecode::python {
namespace {

Learner to_learner(const py::object& learner) { return Argument(learner, "learner").as<Learner>(); }
Sums to_sums(const py::object& sums) { return Argument(sums, "sums").as<Sums>(); }

template <class T>
py::object learn_array(const py::object& signals, const py::object& learner,
                       const py::object& start, const py::object& plan) {
  const Signals<T> rows(signals);
  const Learner options = to_learner(learner);
  auto fit = Argument(start, "start").as<Fit<T>>();
  return to_python(Plan<T>(plan).run([&](const Training<T>& training, const Execution& execution) {
    return learn(rows.view(), options, std::move(fit), training, execution);
  }));
}

py::tuple find_sparse_components(const py::object& features, double alpha, const py::object& start,
                                 const py::object& plan) {
  const Signals<double> rows(features);
  auto scores = Argument(start, "start").as<Fit<double>>();
  auto found = Plan<double>(plan).run([&](const auto& training, const Execution& execution) {
    return sparse_components(rows.view(), alpha, std::move(scores), training, execution);
  });
  return py::make_tuple(to_python(std::move(found.scores)), to_tuple(std::move(found.loadings)));
}

template <class T>
py::object summarise_array(const Dictionary<T>& dictionary, const py::object& signals,
                           const py::object& learner, int n_threads) {
  const Signals<T> rows(signals);
  const Learner options = to_learner(learner);
  return to_python(interruptibly(n_threads, [&](const Execution& execution) {
    return summarise(rows.view(), dictionary, options, execution);
  }));
}

template <class T>
py::tuple score_array(const Dictionary<T>& dictionary, const py::object& signals,
                      const py::object& coder, const std::optional<py::array>& observed,
                      int n_threads) {
  const Signals<T> rows(signals);
  const auto options = Argument(coder, "coder").as<Coder>();
  const MatrixView<bool> mask = mask_view(observed);
  SampleScores scores = interruptibly(n_threads, [&](const Execution& execution) {
    return score_samples(rows.view(), dictionary, options, mask, execution);
  });
  return py::make_tuple(to_array(std::move(scores.values)), scores.outcomes);
}

py::tuple plan_array_batches(const py::object& learner, std::optional<Index> n_samples,
                             const py::object& signals) {
  const Signals<double> rows(signals);
  const Learner options = to_learner(learner);
  const BatchPlan plan = interruptibly(1, [&](const Execution& execution) {
    return plan_batches(options, n_samples, rows.view(), execution);
  });
  return py::make_tuple(plan.batch_size, plan.n_iter);
}

py::array update_array(const py::array& atoms, const py::object& sums, const py::object& learner,
                       int n_threads) {
  const MatrixView<double> rows = view<double>(atoms);
  const auto update = [&, known = to_sums(sums),
                       options = to_learner(learner)](const Execution& execution) {
    return update_atoms(rows, known, options, execution);
  };
  return to_array(interruptibly(n_threads, update), {rows.rows(), rows.cols()});
}

}  // namespace

void bind_learners(py::module_& module) {
  bind_record<Sums>(module, "Sums");
  bind_record<Fit<double>, Fit<float>>(module, "Fit");
  module.def("learn32", &learn_array<float>);
  module.def("learn64", &learn_array<double>);
  module.def("sparse_components", &find_sparse_components);
  module.def("summarise", &summarise_array<float>);
  module.def("summarise", &summarise_array<double>);
  module.def("score_samples", &score_array<float>);
  module.def("score_samples", &score_array<double>);
  module.attr("AUTOMATIC") = kAutomatic;
  module.def("plan_batches", &plan_array_batches);
  module.def("select_batch_rows",
             [](Index n_samples, Index batch_size, Index n_visited, std::uint64_t seed) {
               return to_array(select_batch_rows(n_samples, batch_size, n_visited, seed));
             });
  module.def("update_atoms", &update_array);
  module.def("starting_rows", [](Index n_samples, Index n_atoms, std::uint64_t seed) {
    return to_array(starting_rows(n_samples, n_atoms, seed));
  });
  module.def("add_sums", [](const py::object& first, const py::object& second, Index n_atoms) {
    Sums sums = to_sums(first);
    sums.add(to_sums(second), n_atoms);
    return to_python(std::move(sums));
  });
}

}  // namespace sparsecode::python
