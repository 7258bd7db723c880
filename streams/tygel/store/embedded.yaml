# The embedded engine's server settings. Left alone, its caches may grow to many gigabytes.
mark_cache_size: 67108864
index_mark_cache_size: 16777216
primary_index_cache_size: 33554432
columns_cache_size: 0
statistics_cache_size: 16777216
