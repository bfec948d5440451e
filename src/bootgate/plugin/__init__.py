"""The pytest plugin. It is loaded only on request: `pytest_plugins = ["bootgate.plugin.hooks"]`."""
