"""Cross-validated searches."""
