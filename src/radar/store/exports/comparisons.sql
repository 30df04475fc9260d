SELECT c.date, a.task, a.item, a.model AS model_a, b.model AS model_b, j.name AS judge, c.judge_mode,
    j.version || iif(c.call_id IS NULL, '', '+' || substr(t.hash, 1, 8)) AS judge_version,
    coalesce(p.state, c.purpose) AS purpose, c.winner, c.u_reason, c.reason,
    j.model AS judge_model, j.lab AS judge_lab, a.model_lab AS model_a_lab,
    b.model_lab AS model_b_lab, a.cluster,
    iif(t.binary, 'binary', t.low || ' to ' || t.high) AS scale,
    'v' || substr(t.hash, 1, 8) AS task_version,
    coalesce(a.key, 't' || a.hash, 'u') AS output_key_a,
    coalesce(b.key, 't' || b.hash, 'u') AS output_key_b,
    c.call_id AS call, i.file, i.hash AS file_hash,
    'i' || a.asked || '-' || a.question AS input_key,
    coalesce(c.share_a, CASE c.winner WHEN 'a' THEN 1.0 WHEN 'b' THEN 0.0 WHEN 'tie' THEN 0.5 END)
        AS share_a,
    c.ordered AS "ordered:bool",
    -- The own columns of the row, over those on which its two outputs agree.
    json_patch((
        SELECT json_group_object(key, value)
        FROM json_each((SELECT cells FROM extras WHERE id = a.extras_id)) first
        JOIN json_each((SELECT cells FROM extras WHERE id = b.extras_id)) second USING (key, value)
    ), coalesce(e.cells, '{}')) AS ":extras"
FROM comparisons c
CROSS JOIN whole_outputs a ON a.id = c.output_a
CROSS JOIN whole_outputs b ON b.id = c.output_b
CROSS JOIN judges j ON j.id = c.judge_id
CROSS JOIN tasks t ON t.id = c.task_id
LEFT JOIN imports i ON i.id = c.import_id
LEFT JOIN extras e ON e.id = c.extras_id
LEFT JOIN aside p ON p.kind = 'comparisons' AND p.row_id = c.id
ORDER BY c.id
