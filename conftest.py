pytest_plugins = ["bootgate.plugin.hooks"]
