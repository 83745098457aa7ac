-- A trigger notes the writes of every release, and asks no more rights of any worker.
DO $setup$ BEGIN
    -- Workers queue behind a wait for the table, so that must be short.
    PERFORM set_config('lock_timeout', '200ms', true);
    LOCK TABLE leeway_runs;

    ALTER TABLE leeway_runs ADD COLUMN IF NOT EXISTS changed_by bigint;
    CREATE INDEX IF NOT EXISTS leeway_changed_runs ON leeway_runs (changed_by);

    CREATE OR REPLACE FUNCTION leeway_note_change() RETURNS trigger LANGUAGE plpgsql AS $note$ BEGIN
        NEW.changed_by := txid_current();
        RETURN NEW;
    END $note$;

    DROP TRIGGER IF EXISTS leeway_note_change ON leeway_runs;
    CREATE TRIGGER leeway_note_change BEFORE INSERT OR UPDATE OF length ON leeway_runs
        FOR EACH ROW EXECUTE FUNCTION leeway_note_change();
END $setup$
