import subprocess
import sys

import pytest

from radar import llm
from radar.errors import RadarError
from radar.llm.costs import Usage
from radar.models import Price
from tests.provider import EIGHT, HANG_UP, chat, error, judge

PRICE = {"input": 1000, "output": 5000}  # $0.20 a call, at the test provider's token counts


@pytest.mark.parametrize(
    ("more", "microdollars"),
    [
        ({}, 100 + 20 * 5),
        ({"total_tokens": 200}, 100 + 100 * 5),
        ({"completion_tokens_details": {"reasoning_tokens": 15}}, 100 + 20 * 5),
        ({"completion_tokens_details": {"reasoning_tokens": 80}}, 100 + 100 * 5),
        ({"prompt_tokens_details": {"cache_write_tokens": 80}}, 20 + 80 * 1.25 + 20 * 5),
        ({"cache_creation_input_tokens": 400}, 100 + 400 * 1.25 + 20 * 5),
    ],
)
def test_all_that_a_reply_bills_is_counted(more, microdollars):
    usage = Usage.of({"usage": {"prompt_tokens": 100, "completion_tokens": 20} | more})
    assert usage.cost(Price(input=1, output=5)) == pytest.approx(microdollars / 1e6)


def test_the_cap_holds_with_calls_in_flight(serve, ask):
    model = judge(serve(lambda asked: EIGHT), price=PRICE, concurrency=16)
    with llm.budget(None) as budget:
        tally, got = ask(model, n=50, max_cost=2.1)
    assert (got, tally.unasked) == ([8] * 10, 40)
    assert (tally.cost, budget.spent) == pytest.approx((2, 2))


def test_a_cap_needs_a_price(serve, ask):
    with llm.budget(1), pytest.raises(RadarError, match="price"):
        ask(judge(serve(lambda asked: EIGHT)))


@pytest.mark.parametrize("lost", ["timeout", "dropped", "gateway", "no usage"])
def test_what_may_be_billed_without_a_count_uses_up_the_cap(serve, ask, lost):
    def respond(asked):
        if lost == "timeout":
            server.closing.wait()
        return {"gateway": error(504, "Late"), "no usage": chat(EIGHT, usage=None)}.get(
            lost, HANG_UP
        )

    server = serve(respond)
    price = {"input": 0, "output": 10_000}  # at most $1 a call
    timeout = 0.1 if lost == "timeout" else 30
    model = judge(server, price=price, request={"max_tokens": 100}, timeout=timeout, retries=1)
    with llm.budget(None) as budget:
        tally, _ = ask(model, n=10, max_cost=3.5)
    assert len(server.requests) <= 3
    assert (budget.spent, tally.cost) == (3, None)
    assert tally.unasked >= 7


def test_a_refusal_costs_nothing(serve, ask):
    with llm.budget(None) as budget:
        tally, _ = ask(judge(serve(lambda asked: error(503, "Down")), price=PRICE), n=5, max_cost=2)
    assert (budget.spent, tally.cost, tally.unasked) == (0, 0, 0)


def test_a_call_that_never_connected_costs_nothing(serve, ask):
    server = serve(lambda asked: EIGHT)
    server.close()
    with llm.budget(None) as budget:
        tally, got = ask(judge(server, price=PRICE))
    assert (got, budget.spent, tally.cost) == (["connection"], 0, 0)


def test_one_budget_covers_every_ask_and_every_process_inside_it(serve, ask):
    server = serve(lambda asked: EIGHT)
    model = judge(server, price=PRICE, request={"max_tokens": 20})
    with llm.budget(3.1) as whole:
        with llm.budget(100) as inner:
            ask(model, n=3)
        spend = "from radar.llm import costs; costs.charge(costs.left() - 1.5)"
        subprocess.run([sys.executable, "-c", spend], check=True)
        assert ask(model, n=50, text="More {}".format)[0].calls == 7
    assert (inner.spent, whole.spent, whole.left) == pytest.approx((0.6, 3.0, 0.1))
    assert ask(model, n=5, text="After {}".format)[0].calls == 5
