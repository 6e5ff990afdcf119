"""The base of every transformer, which extends scikit-learn's ``set_output`` to sparse results."""

import inspect
from annotationlib import Format
from collections.abc import Callable
from functools import wraps
from typing import Any

from scipy.sparse import issparse
from sklearn import get_config
from sklearn.base import BaseEstimator, TransformerMixin

from sparsecode._validation import in_memory

Method = Callable[..., Any]


class Transformer(TransformerMixin, BaseEstimator):
    """A transformer whose sparse or Dask results become dense if a data frame is requested.

    scikit-learn wraps each subclass's ``transform`` and ``fit_transform`` in a function that
    rejects sparse results and names the first parameter ``X``. This class wraps them on either
    side of that function, so a subclass needs only ``get_feature_names_out``.
    """

    def __init_subclass__(cls, **options: Any) -> None:
        names = vars(cls).keys() & {"transform", "fit_transform"}
        for name in names:
            setattr(cls, name, _densify_for_data_frame(getattr(cls, name)))
        super().__init_subclass__(**options)
        for name in names:
            setattr(cls, name, _accept_input_keyword(getattr(cls, name)))


def _densify_for_data_frame(method: Method) -> Method:
    @wraps(method)
    def call_method(self: Transformer, *arguments: Any, **options: Any) -> Any:
        output = method(self, *arguments, **options)
        config = getattr(self, "_sklearn_output_config", {})
        if config.get("transform", get_config()["transform_output"]) == "default":
            return output
        output = in_memory("output", output)
        return output.toarray() if issparse(output) else output

    return call_method


def _accept_input_keyword(method: Method) -> Method:
    keyword = [*inspect.signature(method, annotation_format=Format.STRING).parameters][1]
    if keyword == "X":
        return method

    @wraps(method)
    def call_method(self: Transformer, *arguments: Any, **options: Any) -> Any:
        if keyword in options:
            options["X"] = options.pop(keyword)
        return method(self, *arguments, **options)

    return call_method
