-- Format 2 worked out what counts, and which output a row is about, through chained views. They
-- run here once more, and their answers are written down.
CREATE TEMP TABLE old_aside AS SELECT * FROM aside;

CREATE INDEX temp.old_aside_by_row ON old_aside (kind, row_id);

CREATE TEMP TABLE old_ended AS SELECT * FROM ended;

CREATE INDEX temp.old_ended_by_row ON old_ended (kind, row_id, import_id);

DROP TRIGGER IF EXISTS imports_no_update;

DROP TRIGGER IF EXISTS outputs_no_update;

DROP TRIGGER IF EXISTS gradings_no_update;

DROP TRIGGER IF EXISTS comparisons_no_update;

DROP TRIGGER IF EXISTS tasks_no_update;

-- A source is a file with its corrections: the id of its first batch.
ALTER TABLE imports ADD COLUMN source INTEGER REFERENCES imports;

-- How many verdicts or outputs the batch added.
ALTER TABLE imports ADD COLUMN rows INTEGER NOT NULL DEFAULT 0;

-- The names of its tasks, as a JSON list. Null for a batch of an earlier format.
ALTER TABLE imports ADD COLUMN tasks TEXT;

UPDATE imports SET name = coalesce(name, file),
    rows = (SELECT count(*) FROM gradings WHERE import_id = imports.id)
        + (SELECT count(*) FROM comparisons WHERE import_id = imports.id)
        + (SELECT count(*) FROM listings WHERE import_id = imports.id);

WITH RECURSIVE corrections AS MATERIALIZED (
    SELECT DISTINCT by_id, import_id FROM superseded
    WHERE (SELECT name FROM imports WHERE id = by_id) = (SELECT name FROM imports WHERE id = import_id)
), chain (id, earlier) AS (
    SELECT id, id FROM imports
    UNION SELECT id, import_id FROM chain JOIN corrections ON by_id = earlier
)
UPDATE imports SET source = first
FROM (SELECT id, min(earlier) AS first FROM chain GROUP BY id) AS chained
WHERE chained.id = imports.id;

-- The sources that are runs of their own, and never copies of another.
CREATE TABLE repeats (source INTEGER PRIMARY KEY REFERENCES imports) STRICT;

-- The batch `by_id` is a later version of the row's file, or replaces that file, and lacks the row.
CREATE TABLE removed (
    kind TEXT NOT NULL CHECK (kind IN ('gradings', 'comparisons', 'outputs')),
    row_id INTEGER NOT NULL,
    by_id INTEGER NOT NULL REFERENCES imports,
    PRIMARY KEY (kind, row_id, by_id)
) STRICT, WITHOUT ROWID;

-- What an imported export declares of a task and of a judge on it. See `evidence/source.py`.
CREATE TABLE declarations (
    import_id INTEGER REFERENCES imports,
    task_id INTEGER NOT NULL REFERENCES tasks,
    judge_id INTEGER NOT NULL REFERENCES judges,
    lower_is_better INTEGER,
    task_in_force INTEGER,
    judge_reference INTEGER,
    task_bands TEXT,
    judge_changed TEXT
) STRICT;

-- Each task's present reference judges: those of its first command, or of its first panel.
INSERT INTO declarations (task_id, judge_id, judge_reference)
WITH pairs AS (
    SELECT DISTINCT task_id, judge_id FROM gradings WHERE purpose = 'live'
), firsts AS MATERIALIZED (
    SELECT pairs.task_id, pairs.judge_id, g.id, batch
    FROM pairs CROSS JOIN gradings g ON g.id = (
        SELECT id FROM gradings INDEXED BY gradings_by_task
        WHERE task_id = pairs.task_id AND purpose = 'live' AND judge_id = pairs.judge_id
          AND score IS NOT NULL
          AND id NOT IN (SELECT row_id FROM old_aside WHERE kind = 'gradings' AND state = 'retracted')
        ORDER BY id LIMIT 1)
    LEFT JOIN imports ON imports.id = import_id
    WHERE judge_mode NOT IN ('human', 'model_labelled')
), leads AS (
    SELECT task_id, batch, min(id),
        (SELECT min(panel_id) FROM seats WHERE seats.judge_id = firsts.judge_id) AS panel
    FROM firsts GROUP BY task_id
)
SELECT task_id, judge_id, 1 FROM firsts JOIN leads USING (task_id)
WHERE firsts.batch IS leads.batch AND (leads.batch IS NOT NULL OR panel IS NULL
    OR judge_id IN (SELECT judge_id FROM seats WHERE panel_id = panel));

-- Verdicts that name no rubric count under any that has their scale, unless their version is
-- `closed`: in format 2, only one version of a task counted.
ALTER TABLE tasks ADD COLUMN closed INTEGER NOT NULL DEFAULT 0;

UPDATE tasks SET closed = 1 WHERE low IS NOT NULL
    AND name IN (SELECT name FROM tasks WHERE low IS NOT NULL GROUP BY name HAVING count(*) > 1);

-- A row of `outputs` is one file's mention of an output: see `evidence/outputs.py`. Its `task` is
-- empty where a table of texts names none, and `key` is what an earlier format exported.
ALTER TABLE outputs ADD COLUMN run TEXT;

ALTER TABLE outputs ADD COLUMN repeat INTEGER NOT NULL DEFAULT 0;

ALTER TABLE outputs ADD COLUMN text_key TEXT;

-- Its last 16 characters tell the input.
ALTER TABLE outputs ADD COLUMN input_key TEXT;

-- The batch that listed it, to be graded or for its text. Null if it came with a verdict.
ALTER TABLE outputs ADD COLUMN import_id INTEGER REFERENCES imports;

UPDATE outputs SET
    text_key = coalesce((SELECT hash FROM output_texts WHERE output_id = id),
                        iif(key GLOB 't*', substr(key, 2, 32), NULL)),
    input_key = (SELECT 'i' || asked || '-' || question FROM output_inputs WHERE output_id = id),
    run = iif(key GLOB 'd*', substr(key, 2, 10), NULL);

-- An imported verdict's run is its own column `run`, or else its date. Judges that gave one text a
-- verdict each, on different dates, stay on one output. Retracted verdicts get their runs too,
-- since a retraction can be undone.
CREATE TEMP TABLE imported AS
SELECT given.kind, side, given.id, output_id, judge_id, task_id, date, source, u_reason,
    json_extract(cells, '$.run') AS named, state IS 'retracted' AS retracted
FROM (
    SELECT 'gradings' AS kind, 0 AS side, id, output_id, judge_id, judge_mode, task_id, purpose,
        date, u_reason, import_id, extras_id FROM gradings
    UNION ALL SELECT 'comparisons', 0, id, output_a, judge_id, judge_mode, task_id, purpose,
        date, u_reason, import_id, extras_id FROM comparisons
    UNION ALL SELECT 'comparisons', 1, id, output_b, judge_id, judge_mode, task_id, purpose,
        date, u_reason, import_id, extras_id FROM comparisons
) AS given
JOIN imports ON imports.id = import_id LEFT JOIN extras ON extras.id = extras_id
LEFT JOIN old_aside ON old_aside.kind = given.kind AND row_id = given.id
WHERE judge_mode NOT IN ('human', 'model_labelled') AND purpose != 'anchor'
  AND state IS NOT 'replaced';

-- How many `times` a judge answered on an output. Asking again after a U is no further run.
CREATE TEMP TABLE met AS
SELECT output_id, retracted, max(named IS NOT NULL) AS named, min(date) AS first,
    count(DISTINCT coalesce(date, '') || source) FILTER (WHERE u_reason IS NULL) AS times
FROM imported GROUP BY output_id, judge_id, task_id, kind, retracted;

UPDATE outputs SET run = first
FROM (
    SELECT output_id, iif(min(retracted), min(first), min(first) FILTER (WHERE NOT retracted)) AS first
    FROM met GROUP BY output_id)
WHERE id = output_id AND text_key IS NOT NULL AND run IS NULL;

-- Format 2 took runs with the same text for one output. Each such run becomes a piece of its own.
CREATE TEMP TABLE pieces AS
SELECT kind, side, id, output_id, coalesce(named, date) AS run, dense_rank() OVER (
    PARTITION BY output_id, judge_id, coalesce(named, date) ORDER BY retracted, source) AS turn
FROM imported WHERE output_id IN (
    SELECT output_id FROM met JOIN outputs ON id = output_id
    WHERE named OR (times > 1 AND text_key IS NOT NULL));

CREATE TEMP TABLE parts AS
SELECT output_id, run, turn,
    iif(row_number() OVER (PARTITION BY output_id ORDER BY run, turn) = 1, output_id,
        (SELECT max(id) FROM outputs) + row_number() OVER (ORDER BY output_id, run, turn)) AS new_id
FROM (SELECT DISTINCT output_id, run, turn FROM pieces);

CREATE INDEX temp.parts_by_output ON parts (output_id, run, turn);

INSERT INTO outputs (id, task, item, model, cluster, model_lab, extras_id, text_key, input_key)
SELECT new_id, task, item, model, cluster, model_lab, extras_id, text_key, input_key
FROM parts JOIN outputs ON id = output_id WHERE new_id != output_id;

UPDATE outputs SET run = parts.run FROM parts WHERE id = new_id;

CREATE TEMP TABLE moved AS
SELECT kind, side, id AS row_id, new_id FROM pieces JOIN parts
    ON parts.output_id = pieces.output_id AND parts.run IS pieces.run AND parts.turn = pieces.turn
WHERE new_id != pieces.output_id;

UPDATE gradings SET output_id = new_id FROM moved WHERE kind = 'gradings' AND id = row_id;

UPDATE comparisons SET output_a = new_id FROM moved
WHERE kind = 'comparisons' AND side = 0 AND id = row_id;

UPDATE comparisons SET output_b = new_id FROM moved
WHERE kind = 'comparisons' AND side = 1 AND id = row_id;

-- A row that several files held belongs to one for which it still counts, if there is one: its
-- hold has not `ended`. `nth` is 1 for that owner. Each other file gets a copy, below.
CREATE TEMP TABLE holds AS
SELECT *, row_number() OVER (
    PARTITION BY kind, row_id ORDER BY ended, iif(ended AND kind = 'outputs', -1, 1) * import_id) AS nth
FROM (
    SELECT *, EXISTS (SELECT 1 FROM old_ended e
                      WHERE (e.kind, e.row_id, e.import_id) = (h.kind, h.row_id, h.import_id)) AS ended
    FROM (
        SELECT kind, row_id, import_id, date, extras_id FROM listings WHERE kind != 'texts'
        UNION ALL SELECT 'gradings', id, import_id, NULL, NULL FROM gradings
        WHERE id IN (SELECT row_id FROM listings WHERE kind = 'gradings')
        UNION ALL SELECT 'comparisons', id, import_id, NULL, NULL FROM comparisons
        WHERE id IN (SELECT row_id FROM listings WHERE kind = 'comparisons')
    ) AS h
);

CREATE INDEX temp.holds_by_row ON holds (kind, row_id, nth);

UPDATE gradings SET import_id = holds.import_id FROM holds
WHERE kind = 'gradings' AND row_id = id AND nth = 1;

UPDATE comparisons SET import_id = holds.import_id FROM holds
WHERE kind = 'comparisons' AND row_id = id AND nth = 1;

UPDATE outputs SET import_id = holds.import_id,
    run = coalesce((SELECT json_extract(cells, '$.run') FROM extras WHERE id = holds.extras_id),
                   holds.date, outputs.run),
    extras_id = coalesce((SELECT extras_id FROM given WHERE given.row_id = outputs.id
                          AND extras_id IS NOT NULL ORDER BY import_id DESC), holds.extras_id)
FROM holds WHERE kind = 'outputs' AND row_id = id AND nth = 1;

INSERT OR IGNORE INTO removed
SELECT kind, row_id, by_id FROM superseded WHERE import_id = CASE kind
    WHEN 'gradings' THEN (SELECT import_id FROM gradings WHERE id = row_id)
    WHEN 'comparisons' THEN (SELECT import_id FROM comparisons WHERE id = row_id)
    ELSE (SELECT import_id FROM outputs WHERE id = row_id) END;

-- Sources that gave other outputs for the same ids and run counted side by side: they are repeats.
INSERT OR IGNORE INTO repeats
WITH said AS (
    SELECT source, judge_id, output_id, imported.id AS what FROM imported
    WHERE kind = 'gradings' AND NOT retracted
    UNION ALL SELECT source, judge_id, output_id, imported.id FROM imported
    WHERE kind = 'comparisons' AND side = 0 AND NOT retracted
    UNION ALL SELECT source, 0, row_id, row_id FROM holds JOIN imports ON id = import_id
    WHERE holds.kind = 'outputs' AND NOT ended
), placed AS (
    SELECT source, min(source) OVER place != max(source) OVER place AS shared,
        min(what) OVER place != max(what) OVER place AS differs
    FROM said JOIN outputs ON id = output_id
    WHERE (SELECT count(DISTINCT source) FROM imports) > 1
    WINDOW place AS (PARTITION BY task, item, model, run, substr(input_key, -16), judge_id)
)
SELECT source FROM placed WHERE shared AND differs;

-- A file whose hold has ended gets a copy too, which counts once that file does.
CREATE TEMP TABLE copies AS
SELECT holds.*, row_number() OVER (PARTITION BY holds.kind ORDER BY row_id, nth) + CASE holds.kind
    WHEN 'gradings' THEN (SELECT max(id) FROM gradings)
    WHEN 'comparisons' THEN (SELECT max(id) FROM comparisons)
    ELSE (SELECT max(id) FROM outputs) END AS new_id
FROM holds JOIN imports ON id = import_id
WHERE nth > 1 AND NOT EXISTS (
    -- A later version of the same file only said it again. A repeat's copy would count twice.
    SELECT 1 FROM holds AS first JOIN imports AS owner ON owner.id = first.import_id
    WHERE (first.kind, first.row_id) = (holds.kind, holds.row_id) AND first.nth < holds.nth
      AND CASE WHEN holds.ended THEN owner.name = imports.name
          WHEN holds.kind = 'outputs' THEN owner.name = imports.name AND first.date IS holds.date
              AND imports.source NOT IN repeats
          ELSE owner.source IN repeats OR imports.source IN repeats END);

INSERT INTO removed SELECT kind, new_id, by_id FROM copies JOIN superseded USING (kind, row_id, import_id);

INSERT INTO outputs (id, task, item, model, cluster, model_lab, extras_id, run, text_key,
                     input_key, import_id)
SELECT new_id, task, item, model, cluster, model_lab, copies.extras_id,
    coalesce((SELECT json_extract(cells, '$.run') FROM extras WHERE id = copies.extras_id), date),
    text_key, input_key, copies.import_id
FROM copies JOIN outputs ON id = row_id WHERE kind = 'outputs';

-- A graded output's copy has the verdicts that radar called for, and needs no call of its own.
CREATE TEMP TABLE copied AS
SELECT new_id, id, output_id, copies.import_id FROM copies JOIN gradings ON id = row_id
WHERE kind = 'gradings'
UNION ALL SELECT row_number() OVER () + (SELECT max(id) FROM gradings)
    + (SELECT count(*) FROM copies WHERE kind = 'gradings'), id, new_id, NULL
FROM copies JOIN gradings INDEXED BY gradings_by_output ON output_id = row_id
WHERE kind = 'outputs' AND gradings.import_id IS NULL AND purpose = 'live';

INSERT INTO gradings (id, task_id, output_id, judge_id, judge_mode, date, route, purpose, score,
                      u_reason, call_id, import_id, extras_id)
SELECT new_id, task_id, copied.output_id, judge_id, judge_mode, date, route, purpose, score,
    u_reason, call_id, copied.import_id, extras_id
FROM copied JOIN gradings USING (id);

INSERT INTO reasons SELECT new_id, reason FROM copied JOIN reasons ON grading_id = id;

INSERT INTO comparisons (id, task_id, output_a, output_b, judge_id, judge_mode, date, purpose,
                         winner, u_reason, import_id, reason, extras_id, share_a, ordered)
SELECT new_id, task_id, output_a, output_b, judge_id, judge_mode, comparisons.date, purpose,
    winner, u_reason, copies.import_id, reason, comparisons.extras_id, share_a, ordered
FROM copies JOIN comparisons ON id = row_id WHERE kind = 'comparisons';

CREATE TEMP TABLE graded AS
SELECT row_id, import_id, new_id FROM copies WHERE kind = 'outputs'
UNION ALL SELECT row_id, import_id, row_id FROM holds WHERE kind = 'outputs' AND nth = 1;

CREATE INDEX temp.graded_by_row ON graded (row_id, import_id);

INSERT INTO comparisons (task_id, output_a, output_b, judge_id, judge_mode, date, purpose, winner,
                         u_reason, call_id, reason, share_a, ordered)
SELECT task_id, a.new_id, b.new_id, judge_id, judge_mode, date, purpose, winner, u_reason, call_id,
    reason, share_a, ordered
FROM comparisons CROSS JOIN graded a ON a.row_id = output_a
CROSS JOIN graded b ON b.row_id = output_b AND b.import_id = a.import_id
WHERE comparisons.import_id IS NULL AND purpose = 'live'
  AND (a.new_id != output_a OR b.new_id != output_b);

-- Outputs that were apart stay apart. Retracted ones come last, so that new files meet the others.
UPDATE outputs SET repeat = nth, key = iif(key = 't' || text_key || '+' || nth, key, NULL)
FROM (
    SELECT id AS numbered, row_number() OVER (
        PARTITION BY task, item, model, run, text_key, substr(input_key, -16), ended, copy
        ORDER BY id IN (SELECT output_id FROM met GROUP BY output_id HAVING min(retracted)), id
    ) - 1 AS nth
    FROM (
        SELECT *,
            (SELECT ended FROM holds WHERE kind = 'outputs' AND row_id = id AND nth = 1) IS 1 AS ended,
            iif(id IN (SELECT new_id FROM copies WHERE kind = 'outputs'), import_id, 0) AS copy
        FROM outputs WHERE (item, model, task) IN (
            SELECT item, model, task FROM outputs GROUP BY item, model, task HAVING count(*) > 1))
) WHERE id = numbered AND nth > 0;

-- What a table of texts gave becomes a mention of that table's.
INSERT INTO outputs (task, item, model, key, cluster, model_lab, extras_id, run, repeat, text_key,
                     input_key, import_id)
SELECT task, item, model, key, cluster, model_lab, listings.extras_id, run, repeat,
    coalesce(text_key, hash), coalesce(input_key, 'i' || asked || '-' || question), listings.import_id
FROM listings JOIN outputs ON id = row_id
WHERE kind = 'texts' AND (listings.import_id IN retracted OR NOT EXISTS (
    SELECT 1 FROM given AS later WHERE later.row_id = listings.row_id AND later.kind = 'texts'
      AND later.import_id > listings.import_id AND (later.hash IS NOT NULL OR listings.hash IS NULL)))
ORDER BY id;

UPDATE imports SET columns = json_remove(columns, '$.run');

DROP VIEW whole_outputs;

DROP VIEW given;

DROP VIEW aside;

DROP VIEW outputs_aside;

DROP VIEW unheld;

DROP VIEW ended;

DROP TABLE superseded;

DROP TABLE listings;

DROP TABLE output_inputs;

DROP TABLE output_texts;

CREATE INDEX outputs_by_batch ON outputs (import_id) WHERE import_id IS NOT NULL;

-- A new version of a file may correct what describes an output, and never its ids.
CREATE TRIGGER outputs_no_update BEFORE UPDATE OF id, task, item, model, repeat ON outputs
BEGIN SELECT RAISE(ABORT, 'outputs is append-only'); END;

-- A row counts unless its file is retracted, or a file that is not retracted has removed it.
CREATE VIEW outputs_aside AS
SELECT row_id, max(state) AS state FROM (
    SELECT id AS row_id, 'retracted' AS state FROM outputs WHERE import_id IN retracted
    UNION ALL SELECT row_id, 'replaced' FROM removed WHERE kind = 'outputs' AND by_id NOT IN retracted)
GROUP BY row_id;

-- A graded output takes its calls' verdicts with it, and the labels of formats 1 and 2. An anchor
-- that was merely corrected still shows whether a judge has changed.
CREATE VIEW aside AS
WITH gone AS MATERIALIZED (SELECT * FROM outputs_aside), following AS (
    SELECT 'gradings' AS kind, id, state, purpose, import_id, judge_mode
    FROM gone CROSS JOIN gradings ON output_id = row_id
    UNION ALL SELECT 'comparisons', id, state, purpose, import_id, judge_mode
    FROM gone CROSS JOIN comparisons ON output_a = row_id
    UNION ALL SELECT 'comparisons', id, state, purpose, import_id, judge_mode
    FROM gone CROSS JOIN comparisons ON output_b = row_id
)
SELECT kind, row_id, max(state) AS state FROM (
    SELECT kind, row_id, 'replaced' AS state FROM removed
    WHERE kind != 'outputs' AND by_id NOT IN retracted
    UNION ALL SELECT 'gradings', id, 'retracted' FROM gradings WHERE import_id IN retracted
    UNION ALL SELECT 'comparisons', id, 'retracted' FROM comparisons WHERE import_id IN retracted
    UNION ALL SELECT kind, id, state FROM following
    WHERE (import_id IS NULL OR judge_mode IN ('human', 'model_labelled'))
      AND (state = 'retracted' OR purpose != 'anchor'))
GROUP BY kind, row_id;

DROP TABLE temp.old_aside;

DROP TABLE temp.old_ended;

DROP TABLE temp.imported;

DROP TABLE temp.met;

DROP TABLE temp.pieces;

DROP TABLE temp.parts;

DROP TABLE temp.moved;

DROP TABLE temp.holds;

DROP TABLE temp.copies;

DROP TABLE temp.copied;

DROP TABLE temp.graded;
