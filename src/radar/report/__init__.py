"""The toolkit that every report is made with. It knows nothing of any job."""

import sys
from importlib import import_module

from radar.report.blocks import MAX_FINDINGS, Html, number, opening, paragraph, percent, template

__all__ = ["MAX_FINDINGS", "Html", "number", "opening", "paragraph", "percent", "template"]

# Altair and papermill import jsonschema, which spends two seconds building a grammar for IRIs if
# it finds this package. JupyterLab installs it; no report needs it.
if "rfc3987_syntax" not in sys.modules:
    sys.modules["rfc3987_syntax"] = None  # type: ignore[assignment]
    import_module("jsonschema")
    del sys.modules["rfc3987_syntax"]
