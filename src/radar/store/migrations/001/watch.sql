-- The outputs that the panel grades afresh each night. A task's set is frozen once.
CREATE TABLE anchors (
    task_id INTEGER NOT NULL REFERENCES tasks,
    output_id INTEGER NOT NULL REFERENCES outputs,
    frozen TEXT NOT NULL,
    PRIMARY KEY (task_id, output_id)
) STRICT;
