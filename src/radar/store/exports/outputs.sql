SELECT task, item, model, input, output, context, reference, model_lab, cluster,
    coalesce(key, 't' || hash) AS output_key
FROM outputs JOIN output_texts ON output_id = id JOIN texts USING (hash)
ORDER BY id
