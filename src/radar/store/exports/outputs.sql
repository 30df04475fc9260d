SELECT task, item, model, input, output, context, reference, model_lab, cluster,
    coalesce(key, 't' || hash) AS output_key, 'i' || asked || '-' || question AS input_key,
    cells AS ":extras"
FROM whole_outputs o CROSS JOIN texts USING (hash) LEFT JOIN extras ON extras.id = extras_id
WHERE o.id NOT IN (SELECT row_id FROM outputs_aside)
ORDER BY o.id
