-- Each way in which a feed has named a post. Its GUID, link and title may each change.
CREATE TABLE sightings (
    id INTEGER PRIMARY KEY,
    signal TEXT NOT NULL REFERENCES signals,
    source TEXT NOT NULL,
    guid TEXT,  -- a hash
    address TEXT NOT NULL,  -- a hash of the link, the same for all of its spellings
    url TEXT,
    title TEXT NOT NULL,
    published TEXT,
    body TEXT  -- a hash of the feed's own text; null where format 1 did not keep it
) STRICT;

-- In format 1 a post's id is its address.
INSERT INTO sightings (signal, source, address, url, title, published)
SELECT DISTINCT signal, source, signal, url, title, published
FROM editions JOIN signals ON signals.id = signal WHERE kind = 'post';

CREATE INDEX sightings_by_guid ON sightings (guid);

CREATE INDEX sightings_by_address ON sightings (address);

CREATE INDEX sightings_by_title ON sightings (title);
