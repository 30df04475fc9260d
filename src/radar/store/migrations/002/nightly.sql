-- A file may go back to an earlier content, so a content may be finished more than once.
-- `file` is its path from the workspace; format 1 kept only the last part of it.
ALTER TABLE graded_files RENAME TO graded_files_1;

CREATE TABLE graded_files (
    hash TEXT NOT NULL,
    file TEXT NOT NULL,
    date TEXT NOT NULL
) STRICT;

INSERT INTO graded_files SELECT hash, file, date FROM graded_files_1 ORDER BY rowid;

DROP TABLE graded_files_1;
