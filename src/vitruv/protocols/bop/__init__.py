"""The BOP benchmark: 6D localization and detection of rigid objects."""
