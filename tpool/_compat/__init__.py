"""Behaving as the standard pool does toward subclasses, patches and users of its private names."""
