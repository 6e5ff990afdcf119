#include "convert.hpp"

namespace sparsecode::python {
namespace {

/// A Regression, and the arrays that it points into.
class BoundRegression {
 public:
  BoundRegression(const py::object& X, bool is_transposed, const py::array& y,
                  const Contiguous<double>& weights, bool is_logistic, bool fit_intercept,
                  bool standardize, bool positive, const Contiguous<double>& penalty_weights,
                  const Contiguous<std::int32_t>& feature_groups, int n_threads)
      : design_(X), n_threads_(n_threads) {
    const RegressionData data{design_.view(), view<double>(y), span_of(weights), is_transposed};
    const RegressionOptions options{is_logistic ? Loss::Logistic : Loss::Squared,
                                    fit_intercept,
                                    standardize,
                                    positive,
                                    span_of(penalty_weights),
                                    span_of(feature_groups)};
    regression_ = interruptibly(n_threads, [&](const Execution& execution) {
      return Regression::of(data, options, execution);
    });
  }

  template <class Method, class... Arguments>
  auto call(Method method, const Arguments&... arguments) {
    return interruptibly(n_threads_, [&](const Execution& execution) {
      return std::invoke(method, *regression_, arguments..., execution);
    });
  }

  std::vector<double> spreads() { return regression_->spreads(); }

 private:
  Signals<double> design_;
  int n_threads_;
  std::unique_ptr<Regression> regression_;
};

using GivenSplits = std::vector<std::pair<Contiguous<Index>, Contiguous<Index>>>;

std::vector<Split> to_splits(const GivenSplits& given) {
  std::vector<Split> splits;
  for (const auto& [train, test] : given) splits.push_back({span_of(train), span_of(test)});
  return splits;
}

py::tuple fits_to_tuple(LinearFits fits) {
  return py::make_tuple(to_array(std::move(fits.alphas)), to_tuple(std::move(fits.coefs)),
                        to_array(std::move(fits.intercepts)), to_array(std::move(fits.losses)),
                        to_array(std::move(fits.held_out_losses)), fits.is_exhaustive);
}

}  // namespace

void bind_regression(py::module_& module) {
  using Self = BoundRegression;
  py::class_<Self>(module, "Regression")
      .def(
          py::init<const py::object&, bool, const py::array&, const Contiguous<double>&, bool, bool,
                   bool, bool, const Contiguous<double>&, const Contiguous<std::int32_t>&, int>())
      .def("largest_alpha", [](Self& self) { return self.call(&Regression::largest_alpha); })
      .def("path",
           [](Self& self, const Contiguous<double>& alphas, double l1_ratio,
              const GivenSplits& splits) {
             return fits_to_tuple(
                 self.call(&Regression::path, span_of(alphas), l1_ratio, to_splits(splits)));
           })
      .def("knots",
           [](Self& self, bool drops) {
             return fits_to_tuple(
                 self.call(&Regression::knots, drops ? PathKind::Lasso : PathKind::Lars));
           })
      .def("subsets",
           [](Self& self, Index max_size, const Contiguous<double>& ceilings,
              const GivenSplits& splits) {
             const SubsetOptions options{max_size, span_of(ceilings)};
             return fits_to_tuple(self.call(&Regression::subsets, options, to_splits(splits)));
           })
      .def("least_loss", [](Self& self) { return self.call(&Regression::least_loss); })
      .def("largest_score_statistic",
           [](Self& self) { return self.call(&Regression::largest_score_statistic); })
      .def("compute_null_score_statistic",
           [](Self& self) { return self.call(&Regression::compute_null_score_statistic); })
      .def("compute_null_p_value",
           [](Self& self, Index permutation_count) {
             return self.call(&Regression::compute_null_p_value, permutation_count);
           })
      .def("spreads", [](Self& self) { return to_array(self.spreads()); })
      .def("reduced", [](Self& self, const Contiguous<std::int32_t>& features) {
        ReducedProblem found = self.call(&Regression::reduced, span_of(features));
        return py::make_tuple(to_array(std::move(found.columns)), to_array(std::move(found.units)),
                              found.loss_left_out);
      });
}

}  // namespace sparsecode::python
