-- Whether the watch, and not an operator, made this change of the panel.
ALTER TABLE panels ADD COLUMN by_watch INTEGER NOT NULL DEFAULT 0;

DROP TRIGGER IF EXISTS panels_no_update;

UPDATE panels SET by_watch = 1
WHERE reason IN (SELECT 'the watch removed ' || judge || ': ' || reason FROM removals);

-- The watch of `date` found that a judge's level on a task shifted on `since`. When an alarm
-- clears by itself, a later row with `stands` 0 withdraws the finding.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY,
    date TEXT NOT NULL,
    task TEXT NOT NULL,
    judge_id INTEGER NOT NULL REFERENCES judges,
    since TEXT NOT NULL,
    stands INTEGER NOT NULL
) STRICT;

-- Format 1 kept only the alerts. A run of alerts on a judge's level, at most a week apart, is a
-- change from its first night, if it ended in a removal or an acceptance or has not ended.
-- The next watch puts the night on which the change began in its place.
INSERT INTO changes (date, task, judge_id, since, stands)
WITH shifts AS (
    SELECT *, coalesce(julianday(date) - julianday(lag(date) OVER nights) > 7, 1) AS starts
    FROM alerts WHERE message LIKE '%higher than usual%' OR message LIKE '%lower than usual%'
    WINDOW nights AS (PARTITION BY judge, judge_version, task ORDER BY date)
), numbered AS (
    SELECT *, sum(starts) OVER (PARTITION BY judge, judge_version, task ORDER BY date) AS run
    FROM shifts WHERE message NOT LIKE '%too few judges held still%'
), runs AS (
    SELECT judge, judge_version, task, min(date) AS first, max(date) AS last
    FROM numbered GROUP BY judge, judge_version, task, run
)
SELECT last, task, judges.id, first, 1
FROM runs JOIN judges ON judges.name = runs.judge AND judges.version = judge_version
WHERE EXISTS (
    SELECT 1 FROM (SELECT date, judge FROM removals UNION SELECT date, judge FROM acceptances) ended
    WHERE ended.judge = runs.judge AND ended.date BETWEEN first AND date(last, '+7 days')
) OR NOT EXISTS (
    SELECT 1 FROM gradings WHERE judge_id = judges.id AND gradings.date > date(last, '+1 day')
);

-- The rubric that was in force for a task when the watch of `date` ran, whenever it differs.
CREATE TABLE rubrics_in_force (
    date TEXT NOT NULL,
    task TEXT NOT NULL,
    hash TEXT NOT NULL
) STRICT;

-- The night on which the removed judge's change began.
ALTER TABLE removals ADD COLUMN since TEXT;

CREATE INDEX gradings_by_night ON gradings (date, task_id, judge_id, purpose);

CREATE INDEX comparisons_by_night ON comparisons (date, task_id, judge_id, purpose);
