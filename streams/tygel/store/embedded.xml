<!-- The embedded engine's server settings. Left alone, its caches may grow to many gigabytes. -->
<clickhouse>
    <mark_cache_size>67108864</mark_cache_size>
    <index_mark_cache_size>16777216</index_mark_cache_size>
    <primary_index_cache_size>33554432</primary_index_cache_size>
    <columns_cache_size>0</columns_cache_size>
    <statistics_cache_size>16777216</statistics_cache_size>
</clickhouse>
