-- Describes the table named $1, whose tenant column is $2. A name may be bare or quoted as in SQL.
-- Names in the result are quoted, but for "raw".
WITH RECURSIVE chosen AS (
    SELECT c.*, format('%I.%I', nspname, relname) AS full_name
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace,
        LATERAL (SELECT '"' || replace(nspname, '"', '""') || '"', '"' || replace(relname, '"', '""') || '"') q(s, t),
        LATERAL (SELECT ARRAY[nspname || '.' || relname, s || '.' || t, nspname || '.' || t, s || '.' || relname]
                        || CASE WHEN pg_table_is_visible(c.oid) THEN ARRAY[relname::text, t] END) w(spellings)
    WHERE relkind IN ('r', 'p') AND strpos(lower(replace($1, '"', '')), lower(replace(relname, '"', '') COLLATE "default")) > 0
        AND spellings && ARRAY[$1, lower($1)]
    ORDER BY $1 = ANY (spellings) DESC LIMIT 1
), tree(id) AS (
    SELECT oid FROM chosen UNION ALL SELECT inhrelid FROM pg_inherits JOIN tree ON inhparent = id
), columns AS (
    SELECT a.*, format_type(atttypid, atttypmod) AS type FROM pg_attribute a
    WHERE attrelid = (SELECT oid FROM chosen) AND attnum > 0 AND NOT attisdropped
), tenant AS (
    SELECT * FROM columns WHERE $2::text IN (attname::text, quote_ident(attname))
), parts(attnum, type, outermost) AS (
    SELECT attnum, atttypid, true FROM columns
    UNION
    SELECT attnum, inside, outermost AND inside = typbasetype FROM parts JOIN pg_type t ON t.oid = type,
        unnest(ARRAY[typbasetype, typelem] || ARRAY(SELECT atttypid FROM pg_attribute WHERE attrelid = typrelid)
               || ARRAY(SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid))) inside
    WHERE inside <> 0
), uniques AS (
    SELECT i.*, (indkey::int2[])[0:indnkeyatts - 1] AS keys FROM pg_index i
    WHERE indrelid = (SELECT oid FROM chosen) AND indisunique AND indisvalid
), identity AS (
    SELECT u.* FROM uniques u, chosen
    WHERE indimmediate AND CASE relreplident WHEN 'i' THEN indisreplident WHEN 'n' THEN false ELSE indisprimary END
)
SELECT json_build_object(
    'oid', oid::int8,
    'name', full_name,
    'tenant', (SELECT quote_ident(attname) FROM tenant WHERE attgenerated = ''),
    'tenant_type', (SELECT typname FROM parts JOIN tenant USING (attnum) JOIN pg_type t ON t.oid = parts.type
                    WHERE outermost AND typtype <> 'd' AND NOT EXISTS (
                        SELECT FROM pg_collation WHERE oid = attcollation AND NOT collisdeterministic)),
    'owned', pg_has_role(relowner, 'USAGE') AND NOT row_security_active(oid),
    'ordinary', NOT relispartition AND NOT EXISTS (
        SELECT FROM tree JOIN pg_class c ON c.oid = id
        WHERE c.relpersistence <> 'p' OR c.relkind = 'f' OR (c.oid <> chosen.oid AND NOT c.relispartition)),
    'identified', EXISTS (SELECT FROM identity)
        AND NOT EXISTS (SELECT FROM identity, columns WHERE attnum = ANY (keys) AND attgenerated <> '')
        AND NOT EXISTS (SELECT FROM tree JOIN pg_class c ON c.oid = id
                        WHERE chosen.relkind = 'p' AND c.relreplident NOT IN ('d', 'f')),
    'binary', (SELECT bool_and(typsend::oid <> 0 AND typname !~ '^reg') FROM parts JOIN pg_type t ON t.oid = type),
    'members', ARRAY(SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM tree JOIN pg_class c ON c.oid = id
                     WHERE relkind <> 'f'),
    'replica_actions', ARRAY(
        SELECT format('trigger %I', tgname) FROM tree JOIN pg_trigger ON tgrelid = id
        WHERE tgenabled IN ('A', 'R') AND tgtype & 28 <> 0 -- on INSERT, DELETE or UPDATE
        UNION SELECT format('rule %I', rulename) FROM pg_rewrite WHERE ev_class = chosen.oid AND ev_enabled IN ('A', 'R')),
    'columns', ARRAY(
        SELECT json_build_object(
            'name', quote_ident(attname), 'raw', attname, 'type', type, 'generated', attgenerated <> '',
            'always', attidentity = 'a', 'key', EXISTS (SELECT FROM identity WHERE attnum = ANY (keys)),
            'definition', concat_ws(' ', type, CASE WHEN attnotnull THEN 'NOT NULL' END,
                (SELECT 'GENERATED AS ' || pg_get_expr(adbin, adrelid) FROM pg_attrdef
                 WHERE adrelid = attrelid AND adnum = attnum AND attgenerated <> ''),
                (SELECT '(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumlabel) || ')'
                 FROM parts p JOIN pg_enum ON enumtypid = p.type WHERE p.attnum = columns.attnum)))
        FROM columns ORDER BY attname),
    'uniques', ARRAY(
        SELECT json_build_object(
            'where', coalesce(pg_get_expr(indpred, indrelid), 'true'), 'nulls_equal', indnullsnotdistinct,
            'per_tenant', EXISTS (SELECT FROM tenant WHERE attnum = ANY (keys)),
            'parts', ARRAY(SELECT json_build_object('value', pg_get_indexdef(indexrelid, a.attnum, false), 'type',
                               coalesce((SELECT type FROM columns WHERE attnum = keys[a.attnum]),
                                        format_type(a.atttypid, a.atttypmod)))
                           FROM pg_attribute a WHERE a.attrelid = indexrelid AND a.attnum <= indnkeyatts
                           ORDER BY a.attnum))
        FROM uniques),
    'references', ARRAY(
        SELECT json_build_object(
            'parent_oid', confrelid::int8, 'valid', convalidated,
            'parent', (SELECT format('%s.%I', relnamespace::regnamespace, relname) FROM pg_class WHERE oid = confrelid),
            'parts', ARRAY(SELECT json_build_object('value', quote_ident(c.attname), 'type', c.type,
                                                    'parent', quote_ident(p.attname))
                           FROM unnest(conkey, confkey) k(own, other) JOIN columns c ON c.attnum = own
                           JOIN pg_attribute p ON p.attrelid = confrelid AND p.attnum = other ORDER BY c.attname))
        FROM pg_constraint WHERE contype = 'f' AND conrelid = chosen.oid AND conparentid = 0),
    'referrers', ARRAY(
        SELECT json_build_object('oid', conrelid::int8, 'name', conrelid::regclass) FROM pg_constraint
        WHERE contype = 'f' AND confrelid IN (SELECT id FROM tree) AND conparentid = 0),
    'sequences', ARRAY(
        SELECT json_build_object('name', format('%s.%I', s.relnamespace::regnamespace, s.relname),
                                 'column', quote_ident(attname),
                                 'whole', atttypid IN ('int2'::regtype, 'int4'::regtype, 'int8'::regtype))
        FROM columns, LATERAL (
            SELECT objid FROM pg_depend WHERE classid = 'pg_class'::regclass AND refclassid = classid
                AND refobjid = attrelid AND refobjsubid = attnum AND deptype = 'i'
            UNION SELECT refobjid FROM pg_attrdef d JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid
                WHERE adrelid = attrelid AND adnum = attnum AND refclassid = 'pg_class'::regclass) used
        JOIN pg_class s ON s.oid = objid AND s.relkind = 'S'
        WHERE EXISTS (SELECT FROM uniques WHERE attnum = ANY (keys)) ORDER BY attname))
FROM chosen
