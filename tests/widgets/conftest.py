import pytest
from bs4 import BeautifulSoup


@pytest.fixture
def page():
    """`page(widget)` is what a browser would be given."""
    return lambda widget: BeautifulSoup(widget.html, "html.parser")
