SELECT c.date, a.task, a.item, a.model AS model_a, b.model AS model_b, j.name AS judge, c.judge_mode,
    j.version || iif(c.call_id IS NULL, '', '+' || substr(t.hash, 1, 8)) AS judge_version,
    coalesce(p.state, c.purpose) AS purpose, c.winner, c.u_reason, c.reason, a.run,
    j.model AS judge_model, j.lab AS judge_lab, a.model_lab AS model_a_lab,
    b.model_lab AS model_b_lab, a.cluster,
    iif(t.binary, 'binary', t.low || ' to ' || t.high) AS scale,
    'v' || substr(t.hash, 1, 8) AS task_version,
    coalesce('t' || a.text_key, 'd' || date(a.run), 'u') || iif(a.repeat, '+' || a.repeat, '')
        AS output_key_a,
    coalesce('t' || b.text_key, 'd' || date(b.run), 'u') || iif(b.repeat, '+' || b.repeat, '')
        AS output_key_b,
    c.call_id AS call, i.file, i.hash AS file_hash, a.input_key,
    coalesce(c.share_a, CASE c.winner WHEN 'a' THEN 1.0 WHEN 'b' THEN 0.0 WHEN 'tie' THEN 0.5 END)
        AS share_a,
    c.ordered AS "ordered:bool", a.key AS stored_output_key_a, b.key AS stored_output_key_b,
    c.id AS ":row", c.task_id AS ":task", c.judge_id AS ":judge", c.extras_id AS ":extras"
FROM comparisons c
CROSS JOIN outputs a ON a.id = c.output_a
CROSS JOIN outputs b ON b.id = c.output_b
CROSS JOIN judges j ON j.id = c.judge_id
CROSS JOIN tasks t ON t.id = c.task_id
LEFT JOIN imports i ON i.id = c.import_id
LEFT JOIN aside p ON p.kind = 'comparisons' AND p.row_id = c.id
ORDER BY c.id
