"""One module or folder a command: arguments in, a result out."""
