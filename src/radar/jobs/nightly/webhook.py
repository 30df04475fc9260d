"""The night's alerts and digest, as one message to a Slack-compatible webhook."""

import asyncio
import datetime as dt
import html
import os
from collections.abc import Sequence

import httpx2

from radar.outcome import Outcome
from radar.saving import write_atomically
from radar.workspace import Workspace

TIMEOUT = 20
MAX_CHARACTERS = 12_000


def post(home: Workspace, date: dt.date, steps: Sequence[Outcome], variable: str) -> Outcome | None:
    """Send what has not been sent for this date. Return a failed step if that did not work."""
    url = os.environ.get(variable, "").strip()
    record = home.outputs / str(date) / "posted.txt"
    sent = record.read_text(encoding="utf-8").split("\n") if record.exists() else []
    alerts = [f"⚠ {step.title}: {line}" for step in steps for line in step.attention]
    news = [line for step in steps for line in step.news]
    lines = [line for line in (" ".join(raw.split()) for raw in alerts + news) if line not in sent]
    if not url or not lines:
        return None
    simulated = " (simulated)" * any(step.simulated for step in steps)
    # Escaped, a feed's "<!channel>" is text and pings no one.
    text = html.escape("\n".join([f"radar, {date}{simulated}", *lines])[:MAX_CHARACTERS], False)
    if problem := asyncio.run(_send(url, text)):
        advice = f"The message was not delivered ({problem}). Check {variable}, and run again."
        return Outcome("Webhook", "This step failed.", "", (advice,), 2)
    write_atomically(record, "\n".join([*sent, *lines]))
    return None


async def _send(url: str, text: str) -> str | None:
    """What went wrong, if anything. The address is a secret, so no error's text is passed on."""
    message = {"text": text, "mrkdwn": False, "unfurl_links": False}
    try:
        async with (
            asyncio.timeout(TIMEOUT),
            httpx2.AsyncClient(timeout=None) as client,
            client.stream("POST", url, json=message) as response,
        ):
            return None if response.is_success else f"HTTP {response.status_code}"
    except (httpx2.HTTPError, httpx2.InvalidURL, TimeoutError) as error:
        return type(error).__name__
