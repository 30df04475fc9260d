"""Why a verdict is U."""

# The provider, not the judge, failed.
OUTAGES = {
    "timeout": "no whole reply came in time",
    "connection": "the connection failed or was dropped",
    "rate_limited": "the provider kept answering that it was busy",
    "server_error": "the provider reported an error of its own",
    "bad_response": "what came back was not a chat completion",
    "quota": "the account's quota or credit is used up",
    "key_rejected": "the provider rejected the API key",
    "unknown_model": "the provider does not know the model, or the address is wrong",
    "judge_down": "not sent, after 20 calls in a row had failed",
}

# The judge was reached, and gave nothing usable for this text.
UNUSABLE = {
    "too_long": "the prompt is longer than the model's context",
    "bad_request": "the provider refused the request",
    "too_large": "the reply was over the size limit",
    "truncated": "the reply was cut off",
    "refusal": "the model refused",
    "content_filter": "the provider's filter blocked it",
    "empty_reply": "the reply was empty",
    "no_json": "the reply held no readable JSON object",
    "no_verdict": "the reply's object held no valid verdict",
    "out_of_scale": "the score was outside the scale",
    "ambiguous": "the reply held two different verdicts",
}

MEANINGS = OUTAGES | UNUSABLE


def explain(u_reason: str) -> str:
    """A reason in words."""
    return MEANINGS.get(u_reason, u_reason.replace("_", " "))
