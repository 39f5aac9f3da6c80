"""What a history's findings say about given versions and a given script. Nothing here downloads or runs anything."""
