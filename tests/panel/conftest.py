import pytest

import radar


@pytest.fixture
def night(workspace):
    """Run a night without sources or anchors, and return how many requests the server got."""

    def run(server, date):
        workspace.write("sources", sources=[])
        workspace.write("judge_watch", anchors=0)
        before = len(server.requests)
        radar.nightly(date=date, reports=False)
        return len(server.requests) - before

    return run
