"""The summary of a JSON Lines trace in DuckDB, in one scan, printed as the simdjson peer prints its tools."""

import sys

import duckdb

QUERY = """
SELECT tool, count(*), count(*) FILTER (status = 'error'), sum(duration_ms), max(duration_ms),
       coalesce(sum(input_tokens), 0), coalesce(sum(output_tokens), 0),
       min(started_at_ms), max(started_at_ms + duration_ms), list(error) FILTER (status = 'error')
FROM read_json(?, format = 'newline_delimited', columns = {
    tool: 'VARCHAR', started_at_ms: 'BIGINT', duration_ms: 'BIGINT', status: 'VARCHAR', error: 'VARCHAR',
    input_tokens: 'BIGINT', output_tokens: 'BIGINT'})
GROUP BY tool
"""

if len(sys.argv) > 1:
    for row in duckdb.execute(QUERY, [sys.argv[1]]).fetchall():
        print(*row[:7])
