-- The outputs that the panel grades afresh each night. A task's set is frozen once.
CREATE TABLE anchors (
    task_id INTEGER NOT NULL REFERENCES tasks,
    output_id INTEGER NOT NULL REFERENCES outputs,
    frozen TEXT NOT NULL,
    PRIMARY KEY (task_id, output_id)
) STRICT;

-- The daily judge asked again about a snapshot that it had judged. `answer` is null for U.
CREATE TABLE rechecks (
    date TEXT NOT NULL,
    verdict_id INTEGER NOT NULL REFERENCES verdicts,
    call_id INTEGER NOT NULL REFERENCES calls,
    answer TEXT,
    PRIMARY KEY (verdict_id, date)
) STRICT;

-- What an operator was told. The watch itself is computed from the verdicts, never from these.
CREATE TABLE alerts (
    date TEXT NOT NULL,
    judge TEXT NOT NULL,
    judge_version TEXT NOT NULL,
    task TEXT NOT NULL,
    status TEXT NOT NULL CHECK (status IN ('alert', 'severe')),
    message TEXT NOT NULL,
    UNIQUE (date, judge, judge_version, task, status)
) STRICT;

-- At most one judge leaves a night.
CREATE TABLE removals (
    date TEXT PRIMARY KEY,
    judge TEXT NOT NULL,
    reason TEXT NOT NULL
) STRICT;

-- The nights after `date` make a new baseline, on one task or (where it is null) on all.
CREATE TABLE acceptances (
    date TEXT NOT NULL,
    judge TEXT NOT NULL,
    task TEXT
) STRICT;
