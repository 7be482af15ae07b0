"""Calls, failures and result bytes by tool, of chat runs, in DuckDB."""

import sys

import duckdb

QUERY = """
with message as materialized (
    select run, unnest(message)
    from (select row_number() over () as run, unnest(messages) as message from runs)
),
result as (
    select run, tool_call_id as id, content ilike 'error:%' as has_failed, strlen(content) as size
    from message where role = 'tool'
),
call as (select run, unnest(tool_calls) as made from message where tool_calls is not null)
select made.function.name, count(*), count_if(has_failed), sum(size)
from call join result on result.run = call.run and result.id = made.id
group by all
"""

path = sys.argv[1]
runs = duckdb.read_parquet(path) if path.endswith(".parquet") else duckdb.read_json(path)
for row in duckdb.execute(QUERY).fetchall():
    print(*row)
