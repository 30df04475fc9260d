import gc

import pytest

import radar.report  # noqa: F401  Before nbformat and Altair, which then load faster.

# With so many libraries loaded, collecting at the usual pace takes 5% of the tests' time.
gc.set_threshold(50_000)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """A notebook's cells must run in order in one process, however the tests are dealt out."""
    for item in items:
        if item.path.suffix == ".ipynb":
            item.add_marker(pytest.mark.xdist_group(item.path.name))
    # The two longest tests start first, so that neither is left to run alone at the end.
    longest = "test_run_all_draws", "test_the_demo_makes"
    items.sort(key=lambda item: not item.name.startswith(longest))
