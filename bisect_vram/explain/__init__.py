"""Why two measurements differ, or what holds the memory of one. It reads recordings, and starts no run."""
