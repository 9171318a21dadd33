"""Starts real servers on loopback, for the end-to-end tests and the benchmarks.

A server is ready when its constructor returns, and ends with close() or with its `with` block. The rig passes only
the settings without which a server is of no use to keysieve; callers add their own. It needs no library.
"""

from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
