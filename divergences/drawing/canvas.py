"""A matplotlib figure that needs no pyplot, and so leaves the caller's plotting state alone."""

import io

import matplotlib.figure


class Figure(matplotlib.figure.Figure):
    def as_png(self, dpi: int = 110) -> bytes:
        self.savefig(data := io.BytesIO(), format="png", dpi=dpi)
        return data.getvalue()

    def _repr_png_(self) -> bytes:
        """Without pyplot, a notebook would show only the figure's size."""
        return self.as_png()
