"""End-to-end tests of Kubernetes nodes, and a regression gate for node images."""

import sys

from bootgate.aliases import Aliases

sys.meta_path.insert(0, Aliases())
