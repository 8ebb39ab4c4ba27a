"""Notebook display."""

from importlib import import_module


class NotebookDisplay:
    """Mixin for IPython's rich display. The formatters are in a higher layer, and are imported on first use."""

    def _repr_html_(self) -> str | None:
        return import_module("sospf.export.notebook").format_html(self)

    def _repr_latex_(self) -> str | None:
        return import_module("sospf.export.notebook").format_latex(self)
