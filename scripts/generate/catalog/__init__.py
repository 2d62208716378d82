"""The catalog's facts, learnt from the real provider. docs/architecture.md describes the method."""
