"""The experiments of the papers' appendices, and the tasks that they are run on."""
