-- Files that are no repeats may each mention one output. The last one's columns are given.
SELECT nullif(task, '') AS task, item, model, input, output, context, reference, run, model_lab,
    cluster, coalesce(key, 't' || text_key || iif(repeat, '+' || repeat, '')) AS output_key,
    input_key, extras_id AS ":extras", max(o.id) AS ":last"
FROM outputs o CROSS JOIN texts ON texts.hash = text_key LEFT JOIN imports i ON i.id = import_id
WHERE o.id NOT IN (SELECT row_id FROM outputs_aside) AND (
    import_id IS NOT NULL
    OR EXISTS (SELECT 1 FROM gradings g WHERE output_id = o.id
               AND g.id NOT IN (SELECT row_id FROM aside WHERE kind = 'gradings'))
    OR EXISTS (SELECT 1 FROM comparisons c WHERE (output_a = o.id OR output_b = o.id)
               AND c.id NOT IN (SELECT row_id FROM aside WHERE kind = 'comparisons')))
GROUP BY task, item, model, text_key, run, repeat, iif(source IN repeats, source, NULL)
ORDER BY min(o.id)
