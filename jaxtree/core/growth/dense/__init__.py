"""The dense scan: histograms over (feature, node, code)."""
