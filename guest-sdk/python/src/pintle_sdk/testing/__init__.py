"""Runs a plugin natively, against objects in memory."""

from ._cluster import Cluster

__all__ = ["Cluster"]
