SELECT id, date, at, purpose, judge, mode AS judge_mode, attempts, status, u_reason, error,
    served_model, fingerprint, tokens_in, tokens_out, cost, latency, request, reply
FROM calls
ORDER BY id
