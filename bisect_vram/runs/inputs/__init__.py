"""What a run depends on, and the cache of measurements that are reused while all of it is the same."""
