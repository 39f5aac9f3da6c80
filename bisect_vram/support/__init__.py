"""What any part may use: errors, progress, sizes, text, the cache, processes and uv."""
