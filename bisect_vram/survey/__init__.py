"""Many scenarios along one range: where each moves, and which of those moves are one finding."""
