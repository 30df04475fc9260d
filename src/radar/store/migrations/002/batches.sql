-- A row of `imports` is a batch: one version of one file that was imported or graded.
-- `name` is its path from the workspace. Format 1 kept only the last part of it, in `file`.
ALTER TABLE imports ADD COLUMN name TEXT;

ALTER TABLE imports ADD COLUMN kind TEXT NOT NULL DEFAULT 'import'
    CHECK (kind IN ('import', 'grade'));

-- The file's own columns, as a JSON object of names and types.
ALTER TABLE imports ADD COLUMN columns TEXT NOT NULL DEFAULT '{}';

-- A row's values in those columns, as a JSON object of texts.
CREATE TABLE extras (
    id INTEGER PRIMARY KEY,
    cells TEXT NOT NULL UNIQUE
) STRICT;

ALTER TABLE outputs ADD COLUMN extras_id INTEGER REFERENCES extras;

ALTER TABLE gradings ADD COLUMN extras_id INTEGER REFERENCES extras;

ALTER TABLE comparisons ADD COLUMN extras_id INTEGER REFERENCES extras;

-- Null where the winner says it all.
ALTER TABLE comparisons ADD COLUMN share_a REAL;

ALTER TABLE comparisons ADD COLUMN ordered INTEGER NOT NULL DEFAULT 1;

-- What a batch holds besides the verdicts that name it: a verdict that an earlier batch brought,
-- an output that it had graded (`outputs`), or one whose text or columns it gave (`texts`).
-- A text that only joins an output which was stored without one is kept here, with its input's
-- hashes, so that it can be corrected or retracted.
CREATE TABLE listings (
    kind TEXT NOT NULL CHECK (kind IN ('gradings', 'comparisons', 'outputs', 'texts')),
    row_id INTEGER NOT NULL,
    import_id INTEGER NOT NULL REFERENCES imports,
    date TEXT,
    extras_id INTEGER REFERENCES extras,
    hash TEXT REFERENCES texts,
    asked TEXT,
    question TEXT,
    PRIMARY KEY (kind, row_id, import_id)
) STRICT, WITHOUT ROWID;

-- The batch `by_id` corrected a row that the batch `import_id` held.
CREATE TABLE superseded (
    kind TEXT NOT NULL CHECK (kind IN ('gradings', 'comparisons', 'outputs')),
    row_id INTEGER NOT NULL,
    import_id INTEGER NOT NULL REFERENCES imports,
    by_id INTEGER NOT NULL REFERENCES imports,
    PRIMARY KEY (kind, row_id, import_id, by_id)
) STRICT, WITHOUT ROWID;

INSERT INTO superseded
SELECT kind, verdict_id, gradings.import_id, replaced.import_id
FROM replaced JOIN gradings ON kind = 'gradings' AND id = verdict_id
UNION ALL
SELECT kind, verdict_id, comparisons.import_id, replaced.import_id
FROM replaced JOIN comparisons ON kind = 'comparisons' AND id = verdict_id;

DROP TABLE replaced;

-- A batch's last row says whether it is retracted.
CREATE TABLE retractions (
    id INTEGER PRIMARY KEY,
    at TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%SZ')),
    command INTEGER NOT NULL,  -- shared by the batches that were retracted together
    import_id INTEGER NOT NULL REFERENCES imports,
    undone INTEGER NOT NULL
) STRICT;

-- `asked` is a hash of the output's input. Inputs that one file gives under one item id share a
-- `question`, and outputs of one id with different questions are of different items.
CREATE TABLE output_inputs (
    output_id INTEGER PRIMARY KEY REFERENCES outputs,
    asked TEXT NOT NULL,
    question TEXT NOT NULL
) STRICT;

-- Format 1 knew no file of a graded output, so the day of its first verdict stands for one.
INSERT INTO output_inputs
WITH met AS (
    SELECT output_id, import_id, date, purpose, id FROM gradings
    WHERE id IN (SELECT min(id) FROM gradings GROUP BY output_id)
), compared AS (
    SELECT output_id, import_id, date, purpose, min(id) FROM (
        SELECT output_a AS output_id, import_id, date, purpose, id FROM comparisons
        UNION ALL SELECT output_b, import_id, date, purpose, id FROM comparisons)
    WHERE output_id NOT IN (SELECT output_id FROM gradings) GROUP BY output_id
), inputs AS MATERIALIZED (
    SELECT output_id, task, item, input_hash(input) AS asked, coalesce(import_id, date) AS file
    FROM (SELECT * FROM met UNION ALL SELECT * FROM compared)
    JOIN outputs ON outputs.id = output_id
    JOIN output_texts USING (output_id) JOIN texts USING (hash)
    WHERE purpose != 'evolution' AND input IS NOT NULL
), filed AS (
    SELECT *, min(asked) OVER (PARTITION BY task, item, file) AS first
    FROM inputs WHERE asked IS NOT NULL
), linked AS (
    SELECT *, min(first) OVER (PARTITION BY item, asked) AS second FROM filed
)
SELECT output_id, asked, min(second) OVER (PARTITION BY task, item, file) FROM linked
ORDER BY output_id;

CREATE INDEX outputs_by_task ON outputs (task);

CREATE INDEX gradings_by_task ON gradings (task_id, purpose, judge_id);

CREATE INDEX comparisons_by_task ON comparisons (task_id, purpose, judge_id);

CREATE INDEX gradings_by_batch ON gradings (import_id) WHERE import_id IS NOT NULL;

CREATE INDEX comparisons_by_batch ON comparisons (import_id) WHERE import_id IS NOT NULL;

CREATE INDEX comparisons_by_second ON comparisons (output_b);

CREATE INDEX listings_by_batch ON listings (import_id);

-- The views below are the one definition of which rows count.
CREATE VIEW retracted AS
SELECT import_id FROM retractions
WHERE NOT undone AND id IN (SELECT max(id) FROM retractions GROUP BY import_id);

-- A batch's hold on a row ends while it is retracted, or corrected by a batch that is not.
CREATE VIEW ended AS
SELECT kind, row_id, import_id FROM superseded WHERE by_id NOT IN retracted
UNION SELECT kind, row_id, import_id FROM listings WHERE import_id IN retracted
UNION SELECT 'gradings', id, import_id FROM gradings WHERE import_id IN retracted
UNION SELECT 'comparisons', id, import_id FROM comparisons WHERE import_id IN retracted;

-- The rows on which every hold has ended. A verdict's own batch has one without a listing.
CREATE VIEW unheld AS
SELECT kind, row_id, iif(min(import_id IN retracted), 'retracted', 'replaced') AS state
FROM ended GROUP BY kind, row_id
HAVING count(*) = (kind IN ('gradings', 'comparisons'))
    + (SELECT count(*) FROM listings WHERE kind = ended.kind AND row_id = ended.row_id);

CREATE VIEW outputs_aside AS SELECT row_id, state FROM unheld WHERE kind = 'outputs';

-- The verdicts that count nowhere. A graded output takes its calls' verdicts and its labels with
-- it, except that an anchor which was merely corrected still shows whether a judge has changed.
CREATE VIEW aside AS
WITH gone AS MATERIALIZED (SELECT * FROM unheld), verdicts AS (
    SELECT 'gradings' AS kind, id, state, purpose, import_id, judge_mode
    FROM gone CROSS JOIN gradings ON output_id = row_id WHERE gone.kind = 'outputs'
    UNION ALL SELECT 'comparisons', id, state, purpose, import_id, judge_mode
    FROM gone CROSS JOIN comparisons ON output_a = row_id WHERE gone.kind = 'outputs'
    UNION ALL SELECT 'comparisons', id, state, purpose, import_id, judge_mode
    FROM gone CROSS JOIN comparisons ON output_b = row_id WHERE gone.kind = 'outputs'
)
SELECT kind, row_id, max(state) AS state FROM (
    SELECT * FROM gone WHERE kind IN ('gradings', 'comparisons')
    UNION ALL SELECT kind, id, state FROM verdicts
    WHERE (import_id IS NULL OR judge_mode IN ('human', 'model_labelled'))
      AND (state = 'retracted' OR purpose != 'anchor'))
GROUP BY kind, row_id;

CREATE VIEW given AS
SELECT * FROM listings WHERE kind IN ('outputs', 'texts') AND import_id NOT IN retracted;

-- An output has the own columns of the last file that gave it any, and likewise a missing text.
CREATE VIEW whole_outputs AS
SELECT id, task, item, model, key, cluster, model_lab,
    coalesce((SELECT extras_id FROM given WHERE row_id = id AND extras_id IS NOT NULL
              ORDER BY import_id DESC), extras_id) AS extras_id,
    coalesce((SELECT hash FROM output_texts WHERE output_id = id),
             (SELECT hash FROM given WHERE row_id = id AND hash IS NOT NULL
              ORDER BY import_id DESC)) AS hash,
    coalesce((SELECT asked FROM output_inputs WHERE output_id = id), iif(key IS NULL, NULL,
             (SELECT asked FROM given WHERE row_id = id AND hash IS NOT NULL
              ORDER BY import_id DESC))) AS asked,
    coalesce((SELECT question FROM output_inputs WHERE output_id = id), iif(key IS NULL, NULL,
             (SELECT question FROM given WHERE row_id = id AND hash IS NOT NULL
              ORDER BY import_id DESC))) AS question
FROM outputs;
