-- What partdir keeps in a database. docs/postgres-internals.md explains the fence.
CREATE SCHEMA IF NOT EXISTS partdir;
CREATE FUNCTION partdir.format() RETURNS int LANGUAGE sql AS 'SELECT 1';

-- Tenants are compared by their stored keys, so one kind of range serves every key type.
CREATE TYPE partdir.span AS RANGE (subtype = bytea, multirange_type_name = partdir.spans);

CREATE TABLE partdir.notes (name text PRIMARY KEY, note text NOT NULL);

CREATE TABLE partdir.datasets (
    journal oid PRIMARY KEY, -- a large object, which also names the dataset in its triggers
    journal_bytes bigint NOT NULL,
    cluster numeric NOT NULL,
    table_id bigint NOT NULL,
    name text NOT NULL,
    key_type text NOT NULL,
    UNIQUE (cluster, table_id)
);

CREATE TABLE partdir.moves (
    number int GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    journal oid NOT NULL,
    transfer bigint NOT NULL,
    attempt numeric NOT NULL,
    leg bigint NOT NULL,
    state text NOT NULL,
    tag text NOT NULL, -- names its slot and publication
    settings json NOT NULL,
    tenants bytea NOT NULL,
    spans partdir.spans NOT NULL,
    shut_before partdir.spans NOT NULL,
    UNIQUE (journal, transfer, attempt, leg)
);

-- Disjoint spans. A mark is -1 where writes are refused, or the number of the move that is sending them.
CREATE TABLE partdir.fence (
    journal oid,
    low bytea,
    span partdir.span NOT NULL,
    mark int NOT NULL,
    PRIMARY KEY (journal, low)
);

-- Where the rows that can overlap `area` begin.
CREATE FUNCTION partdir.floor(dataset oid, area partdir.spans) RETURNS bytea STABLE LANGUAGE plpgsql AS $$
BEGIN
    RETURN coalesce((SELECT low FROM partdir.fence WHERE journal = dataset AND low <= lower(area)
                     ORDER BY low DESC LIMIT 1), '');
END $$;

-- Gives an area one mark, or none for 0.
CREATE FUNCTION partdir.paint(dataset oid, area partdir.spans, new_mark int) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    -- A copy in memory: a stored value would be fetched again for each row.
    whole partdir.spans := area + '{}';
    start bytea;
    rest partdir.spans;
BEGIN
    PERFORM FROM partdir.datasets WHERE journal = dataset FOR UPDATE;
    start := partdir.floor(dataset, whole);
    -- Moves never overlap, so only refused spans can reach beyond the area.
    WITH gone AS (DELETE FROM partdir.fence WHERE journal = dataset AND low >= start
                  AND (upper(whole) IS NULL OR low < upper(whole)) AND span && whole RETURNING span)
    SELECT range_agg(span) - whole INTO rest FROM gone;
    INSERT INTO partdir.fence SELECT dataset, lower(s), s, -1 FROM unnest(rest) s
        UNION ALL SELECT dataset, lower(s), s, new_mark FROM unnest(whole) s WHERE new_mark <> 0;
END $$;

CREATE FUNCTION partdir.announce(dataset oid, news jsonb) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    line bytea := convert_to(news::text || E'\n', 'UTF8');
    start bigint;
BEGIN
    UPDATE partdir.datasets SET journal_bytes = journal_bytes + length(line) WHERE journal = dataset
        RETURNING journal_bytes - length(line) INTO STRICT start;
    PERFORM lo_put(dataset, start, line);
END $$;

-- Corrects a mark by what was announced after the caller's snapshot. A large object that is opened for
-- writing shows all that is committed, at every isolation level.
CREATE FUNCTION partdir.catch_up(dataset oid, key bytea, mark int) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
    read_write CONSTANT int := x'60000'::int;
    seen bigint;
    size bigint;
    file int;
    news jsonb;
BEGIN
    SELECT journal_bytes INTO seen FROM partdir.datasets WHERE journal = dataset;
    IF FOUND THEN
        file := lo_open(dataset, read_write);
    ELSE
        -- The snapshot is older than the fence, or the trigger came with a dump of the schema.
        BEGIN
            file := lo_open(dataset, read_write);
        EXCEPTION WHEN undefined_object THEN
            RETURN mark;
        END;
        seen := CASE WHEN loread(file, 8) = E'partdir\n'::bytea THEN 8 END;
    END IF;
    size := lo_lseek64(file, 0, 2);
    IF size > seen THEN
        PERFORM lo_lseek64(file, seen, 0);
        FOR news IN SELECT string_to_table(convert_from(loread(file, (size - seen - 1)::int), 'UTF8'), E'\n')
        LOOP
            IF (news->>'held')::int = mark THEN
                mark := -1;
            ELSIF (news->>'spans')::partdir.spans @> key THEN
                mark := news->>'mark';
            END IF;
            -- Even if the tenant is open again, this snapshot may show half of its rows.
            EXIT WHEN mark < 0;
        END LOOP;
    END IF;
    file := lo_close(file);
    RETURN mark;
END $$;

-- A key's mark for a write: 0 if it has none. The writer of a moving tenant keeps a shared lock, which the
-- hold waits for. Writers never wait.
CREATE FUNCTION partdir.gate(dataset oid, key bytea) RETURNS int STRICT LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp SET enable_seqscan = off AS $$
DECLARE
    found_mark int;
    locked int := 0;
BEGIN
    LOOP
        SELECT CASE WHEN span @> key THEN mark END INTO found_mark FROM partdir.fence
            WHERE journal = dataset AND low <= key ORDER BY low DESC LIMIT 1;
        found_mark := coalesce(found_mark, 0);
        IF found_mark >= 0 AND current_setting('transaction_isolation') <> 'read committed' THEN
            found_mark := partdir.catch_up(dataset, key, found_mark);
        END IF;
        IF found_mark <= 0 OR found_mark = locked THEN
            RETURN found_mark;
        END IF;
        IF NOT pg_try_advisory_xact_lock_shared(x'70646972'::int, found_mark) THEN
            RETURN -1;
        END IF;
        PERFORM FROM partdir.moves WHERE number = found_mark AND state <> 'sending';
        IF FOUND THEN
            RETURN -1;
        END IF;
        -- The whole move may have ended before the lock was taken, so look again.
        locked := found_mark;
    END LOOP;
END $$;

CREATE FUNCTION partdir.refuse() RETURNS trigger LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
    RAISE 'partdir refuses this % on %: a tenant is being moved, or is on another server', TG_OP, TG_TABLE_NAME
        USING ERRCODE = 'PD001', HINT = 'Look the tenant up again and retry.';
END $$;

CREATE FUNCTION partdir.moving(dataset oid) RETURNS boolean LANGUAGE sql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp
AS 'SELECT EXISTS (SELECT FROM partdir.moves WHERE journal = dataset)';

CREATE FUNCTION partdir.check(tenant text, table_name text DEFAULT NULL) RETURNS void LANGUAGE plpgsql
SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
DECLARE
    dataset record;
    key bytea;
    found_mark int;
BEGIN
    FOR dataset IN SELECT * FROM partdir.datasets WHERE name = coalesce(table_name, name) LOOP
        BEGIN
            key := CASE dataset.key_type WHEN 'int' THEN int8send(tenant::int8 # (1::int8 << 63))
                WHEN 'uuid' THEN uuid_send(tenant::uuid) ELSE convert_to(tenant, 'UTF8') END;
        EXCEPTION WHEN data_exception THEN
            CONTINUE;
        END;
        found_mark := coalesce((
            SELECT CASE WHEN NOT span @> key THEN 0
                WHEN EXISTS (SELECT FROM partdir.moves WHERE number = mark AND state <> 'sending') THEN -1
                ELSE mark END
            FROM partdir.fence WHERE journal = dataset.journal AND low <= key ORDER BY low DESC LIMIT 1), 0);
        IF found_mark >= 0 AND current_setting('transaction_isolation') <> 'read committed' THEN
            BEGIN
                found_mark := partdir.catch_up(dataset.journal, key, found_mark);
            EXCEPTION WHEN read_only_sql_transaction THEN
                NULL; -- Where the server refuses that, the reader's snapshot is from before the hold.
            END;
        END IF;
        IF found_mark < 0 THEN
            RAISE 'tenant % of % is being moved, or is on another server', tenant, dataset.name
                USING ERRCODE = 'PD001', HINT = 'Look the tenant up again and retry.';
        END IF;
    END LOOP;
END $$;
CREATE FUNCTION partdir.check(tenant bigint, table_name text DEFAULT NULL) RETURNS void LANGUAGE sql
AS 'SELECT partdir.check($1::pg_catalog.text, $2)';
CREATE FUNCTION partdir.check(tenant uuid, table_name text DEFAULT NULL) RETURNS void LANGUAGE sql
AS 'SELECT partdir.check($1::pg_catalog.text, $2)';

-- Keeps a move in one of these states until the transaction ends, so that a session of a dead agent cannot
-- write after the move was settled.
CREATE FUNCTION partdir.expect(move int, VARIADIC states text[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    PERFORM FROM partdir.moves WHERE number = move AND state = ANY (states) FOR SHARE;
    IF NOT FOUND THEN
        RAISE 'the move is no longer %', states[1] USING ERRCODE = 'PD002';
    END IF;
END $$;

CREATE FUNCTION partdir.begin(dataset oid, transfer bigint, attempt numeric, leg bigint, first_state text,
                              label text, settings json, tenants bytea, area partdir.spans) RETURNS int
LANGUAGE plpgsql AS $$
DECLARE
    start bytea;
    shut partdir.spans;
    move int;
    new_mark int;
BEGIN
    PERFORM FROM partdir.datasets WHERE journal = dataset FOR UPDATE;
    IF EXISTS (SELECT FROM partdir.moves WHERE journal = dataset AND spans && area) THEN
        RAISE 'an earlier move of these tenants is not finished on this server' USING ERRCODE = 'PD003';
    END IF;
    start := partdir.floor(dataset, area);
    SELECT coalesce(range_agg(span) * area, '{}') INTO shut FROM partdir.fence
        WHERE journal = dataset AND low >= start AND span && area;
    INSERT INTO partdir.moves VALUES (DEFAULT, dataset, transfer, attempt, leg, first_state, label, settings,
                                      tenants, area, shut) RETURNING number INTO move;
    new_mark := CASE first_state WHEN 'sending' THEN move ELSE -1 END;
    IF new_mark > 0 THEN
        area := area - shut;
    END IF;
    PERFORM partdir.paint(dataset, area, new_mark);
    PERFORM partdir.announce(dataset, jsonb_build_object('mark', new_mark, 'spans', area));
    RETURN move;
END $$;

-- Changes when the tables are altered, rewritten or truncated, or their fence is touched.
CREATE FUNCTION partdir.fingerprint(dataset oid, tables oid[]) RETURNS text STABLE LANGUAGE plpgsql
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off AS $$
BEGIN
    RETURN (
        WITH RECURSIVE tree(id) AS (
            SELECT unnest(tables) UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id)
        SELECT md5(string_agg(concat_ws(' ', id,
            (SELECT (relname, relnamespace, relfilenode, relreplident) FROM pg_class WHERE oid = id),
            ARRAY(SELECT xmin FROM pg_attribute WHERE attrelid = id AND attnum > 0 ORDER BY attnum),
            ARRAY(SELECT (indexrelid, indisreplident) FROM pg_index WHERE indrelid = id AND indisunique
                  ORDER BY indexrelid),
            ARRAY(SELECT (oid, tgenabled) FROM pg_trigger WHERE tgrelid = id
                  AND (tgisinternal OR starts_with(tgname, 'partdir_' || dataset || '_')) ORDER BY oid)),
            ' ' ORDER BY id))
        FROM tree);
END $$;

CREATE FUNCTION partdir.unchanged(dataset oid, tables oid[], fingerprint text) RETURNS void
LANGUAGE plpgsql AS $$
BEGIN
    IF partdir.fingerprint(dataset, tables) <> fingerprint THEN
        RAISE 'the schema changed during the move: a table was altered, rewritten or truncated'
            USING ERRCODE = 'PD002';
    END IF;
END $$;

CREATE FUNCTION partdir.hold(move int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    dataset oid;
BEGIN
    PERFORM pg_advisory_xact_lock(x'70646972'::int, move);
    PERFORM partdir.expect(move, 'sending', 'held');
    UPDATE partdir.moves SET state = 'held' WHERE number = move RETURNING journal INTO dataset;
    PERFORM partdir.announce(dataset, jsonb_build_object('held', move));
END $$;

REVOKE ALL ON ALL FUNCTIONS IN SCHEMA partdir FROM PUBLIC;
GRANT USAGE ON SCHEMA partdir TO PUBLIC;
GRANT EXECUTE ON FUNCTION partdir.gate, partdir.moving, partdir.refuse, partdir.check(text, text),
    partdir.check(bigint, text), partdir.check(uuid, text) TO PUBLIC;
