-- OpenTelemetry spans wait in `events` until they are assembled, and so share its writer, cursor and retention.
-- Such a row has the type 'span' and is no event. Its `run_id` names a trace, and `spans` holds, as JSON,
-- the allowlisted values of some of that trace's spans.
ALTER TABLE events ADD COLUMN IF NOT EXISTS spans String;
