-- `rows` are the verdicts, graded outputs or texts that came with this version of the file.
WITH held AS (
    SELECT import_id, count(*) AS rows FROM gradings WHERE import_id IS NOT NULL GROUP BY 1
    UNION ALL SELECT import_id, count(*) FROM comparisons WHERE import_id IS NOT NULL GROUP BY 1
    UNION ALL SELECT import_id, count(*) FROM listings GROUP BY 1
), totals AS (
    SELECT import_id, sum(rows) AS rows FROM held GROUP BY import_id
), corrected AS (
    SELECT import_id, count(*) AS replaced FROM (
        SELECT DISTINCT kind, row_id, import_id FROM superseded WHERE by_id NOT IN retracted)
    GROUP BY import_id
)
SELECT id AS batch, at, coalesce(name, file) AS file, hash AS file_hash, kind,
    row_number() OVER (PARTITION BY coalesce(name, file) ORDER BY id) AS version,
    coalesce(rows, 0) AS rows, coalesce(replaced, 0) AS replaced,
    id IN retracted AS "retracted:bool"
FROM imports LEFT JOIN totals ON totals.import_id = id LEFT JOIN corrected ON corrected.import_id = id
ORDER BY id
