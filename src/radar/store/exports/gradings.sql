-- A rubric shapes a call's verdict, so its version ends in the task's. The columns after `reason`
-- let `radar import` put each row back as it was.
SELECT g.date, o.task, o.item, o.model, j.name AS judge, g.judge_mode,
    j.version || iif(g.call_id IS NULL, '', '+' || substr(t.hash, 1, 8)) AS judge_version,
    g.route, coalesce(p.state, g.purpose) AS purpose, g.score, g.u_reason, r.reason,
    j.model AS judge_model, j.lab AS judge_lab, o.model_lab, o.cluster,
    iif(t.binary, 'binary', t.low || ' to ' || t.high) AS scale,
    'v' || substr(t.hash, 1, 8) AS task_version,
    coalesce(o.key, 't' || o.hash, 'u') AS output_key,
    g.call_id AS call, i.file, i.hash AS file_hash,
    'i' || o.asked || '-' || o.question AS input_key,
    json_patch(coalesce(oe.cells, '{}'), coalesce(e.cells, '{}')) AS ":extras"
FROM gradings g
CROSS JOIN whole_outputs o ON o.id = g.output_id
CROSS JOIN judges j ON j.id = g.judge_id
CROSS JOIN tasks t ON t.id = g.task_id
LEFT JOIN reasons r ON r.grading_id = g.id
LEFT JOIN imports i ON i.id = g.import_id
LEFT JOIN extras e ON e.id = g.extras_id
LEFT JOIN extras oe ON oe.id = o.extras_id
LEFT JOIN aside p ON p.kind = 'gradings' AND p.row_id = g.id
ORDER BY g.id
