"""TrackFlow inside the trackers of mmdet and mmtrack. Importable without `models`."""
