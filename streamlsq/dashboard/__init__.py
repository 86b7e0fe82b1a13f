"""A live page for a fit or a group, served by Bokeh."""

from streamlsq.extras import require

require("bokeh", "dashboard")

from streamlsq.dashboard.server import Dashboard  # noqa: E402

__all__ = ["Dashboard"]
