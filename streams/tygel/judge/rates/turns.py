"""A conversation's j-th run weighs 1/j, so that one which retries cannot revoke an agent by itself."""

# Turns are counted over at most this many seconds. They start afresh after a run that went well and then a pause,
# or a channel that is in use for days would be worth almost nothing.
WINDOW, PAUSE = 2 * 3600, 180
LEAST_WEIGHT = 1 / 100
# After `join_turns`.
WEIGHT = f"greatest(1 / greatest(turn, 1), {LEAST_WEIGHT})"
_WENT_WELL = "outcome = 'success' AND overridden_at IS NULL AND refused_at IS NULL AND injected_at IS NULL"


def join_turns(start: int, end: int) -> str:
    # Frames that begin at the conversation's start cost a pass each; one sliding frame is quadratic.
    return f"""LEFT JOIN (
        SELECT run_key AS turn_key, place - greatest(too_old, max(if(afresh, place - 1, 0)) OVER in_turn) AS turn
        FROM (
            SELECT run_key, started, conversation, toInt64(row_number() OVER in_turn) AS place,
                toInt64(count() OVER (PARTITION BY conversation ORDER BY second
                    RANGE BETWEEN UNBOUNDED PRECEDING AND {WINDOW} PRECEDING)) AS too_old,
                lagInFrame(went_well) OVER in_turn AND second - lagInFrame(second) OVER in_turn >= {PAUSE} AS afresh
            FROM (
                SELECT run_key, started, toInt64(toUnixTimestamp(started)) AS second, {_WENT_WELL} AS went_well,
                    cityHash64(agent, conversation_id) AS conversation
                FROM runs FINAL
                WHERE minute >= {max(0, start - WINDOW - 60)} AND minute < {end} AND conversation_id != ''
            ) WINDOW in_turn AS (PARTITION BY conversation ORDER BY started, run_key)
        ) WINDOW in_turn AS (PARTITION BY conversation ORDER BY place)
        QUALIFY turn > 1 AND toUnixTimestamp(started) >= {start}
    ) AS turns ON runs.run_key = turns.turn_key"""
