SELECT verdicts.date, signal, judge, judge_mode, judge_version, truth_level, value_level, decision,
    reason, u_reason, quote, quote_status, action, gates AS "gates:json", q1, q2 AS "q2:bool",
    q2_source, q3, q3_quote, value_source,
    counted_in_weight_stats AS "counted_in_weight_stats:bool", call_id
FROM verdicts JOIN editions ON editions.id = edition_id
ORDER BY verdicts.id
