"""A city's cells as a table, and that table as the files that pandas and QGIS open."""
