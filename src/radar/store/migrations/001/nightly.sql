-- Files that the nightly run has finished grading, by their content.
CREATE TABLE graded_files (
    hash TEXT PRIMARY KEY,
    file TEXT NOT NULL,
    date TEXT NOT NULL
) STRICT;
