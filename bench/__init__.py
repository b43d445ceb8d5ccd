"""Times culvert beside its rivals. See docs/performance.md."""
