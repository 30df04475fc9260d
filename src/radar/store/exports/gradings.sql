-- A rubric shapes a call's verdict, so its version ends in the task's. The columns after `reason`
-- let `radar import` put each row back as it was.
SELECT g.date, o.task, o.item, o.model, j.name AS judge, g.judge_mode,
    j.version || iif(g.call_id IS NULL, '', '+' || substr(t.hash, 1, 8)) AS judge_version,
    g.route, coalesce(p.state, g.purpose) AS purpose, g.score, g.u_reason, r.reason, o.run,
    j.model AS judge_model, j.lab AS judge_lab, o.model_lab, o.cluster,
    iif(t.binary, 'binary', t.low || ' to ' || t.high) AS scale,
    'v' || substr(t.hash, 1, 8) AS task_version,
    coalesce('t' || o.text_key, 'd' || date(o.run), 'u') || iif(o.repeat, '+' || o.repeat, '')
        AS output_key,
    g.call_id AS call, i.file, i.hash AS file_hash, o.input_key, o.key AS stored_output_key,
    g.id AS ":row", g.task_id AS ":task", g.judge_id AS ":judge",
    coalesce(g.extras_id, o.extras_id) AS ":extras"
FROM gradings g
CROSS JOIN outputs o ON o.id = g.output_id
CROSS JOIN judges j ON j.id = g.judge_id
CROSS JOIN tasks t ON t.id = g.task_id
LEFT JOIN reasons r ON r.grading_id = g.id
LEFT JOIN imports i ON i.id = g.import_id
LEFT JOIN aside p ON p.kind = 'gradings' AND p.row_id = g.id
ORDER BY g.id
