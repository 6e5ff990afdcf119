"""Sphinx's settings. Build the manual with: sphinx-build docs site"""

import sparsecode

project = html_title = "sparsecode"
release = sparsecode.__version__
html_theme = "furo"
html_show_copyright = html_show_sourcelink = False

extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon", "sphinx_design"]
myst_heading_anchors = 3

default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
autodoc_default_options = {
    "members": True,
    "exclude-members": "apply, describe, prepare, pool, set_fit_request, set_score_request, "
    "set_transform_request, set_inverse_transform_request, set_partial_fit_request",
}
# As fields, attributes would lose their final underscores, and pairs of them their commas.
napoleon_custom_sections = [("Attributes", "params_style")]
toc_object_entries_show_parents = "hide"
