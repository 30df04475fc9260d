SELECT o.task, item, model, input, output, context, reference, model_lab, cluster,
    coalesce(key, 't' || hash) AS output_key, 'i' || asked || '-' || question AS input_key,
    (SELECT cells FROM output_extras JOIN extras ON extras.id = extras_id WHERE output_id = o.id)
        AS ":extras"
FROM outputs o JOIN output_texts x ON x.output_id = o.id JOIN texts USING (hash)
LEFT JOIN output_inputs q ON q.output_id = o.id
WHERE o.id NOT IN (SELECT row_id FROM outputs_aside)
ORDER BY o.id
