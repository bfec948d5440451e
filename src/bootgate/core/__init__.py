"""What every part stands on: errors, events, waits, scopes, processes and files."""
