"""Many runs, a cell each, merged into one summary."""
