"""ScienceIDE's environments: importers for their rubrics, and their gates."""
