"""One measurement: process control, the result cache and executors."""
