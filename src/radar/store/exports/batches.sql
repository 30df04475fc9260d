-- `rows` came with this version of the file, and `replaced` of them have left since.
WITH corrected AS (
    SELECT import_id, count(*) AS replaced FROM (
        SELECT DISTINCT kind, row_id, CASE kind
            WHEN 'gradings' THEN (SELECT import_id FROM gradings WHERE id = row_id)
            WHEN 'comparisons' THEN (SELECT import_id FROM comparisons WHERE id = row_id)
            ELSE (SELECT import_id FROM outputs WHERE id = row_id) END AS import_id
        FROM removed WHERE by_id NOT IN retracted)
    GROUP BY import_id
)
SELECT id AS batch, at, name AS file, hash AS file_hash, kind,
    row_number() OVER (PARTITION BY name ORDER BY id) AS version,
    rows, coalesce(replaced, 0) AS replaced, id IN retracted AS "retracted:bool"
FROM imports LEFT JOIN corrected ON corrected.import_id = id
ORDER BY id
